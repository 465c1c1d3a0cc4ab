from .baseline import PlusCellFraction as PlusCellFraction
from .evaluation import evaluate as evaluate
from .evaluation import leave_one_disease_out as leave_one_disease_out
from .evaluation import train as train
from .mfss import MFSS as MFSS
from .rectify import Rectifier as Rectifier
from .targeted import TargetedClock as TargetedClock
from .tuned_net import TunedElasticNet as TunedElasticNet
