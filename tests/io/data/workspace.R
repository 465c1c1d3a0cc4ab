# Writes workspace.RData and betas.rds, so that the tests read what R itself saves.
betas <- matrix(
  c(0.1, 0.2, NA, 0.4, 0.5, 0.6), nrow = 3,
  dimnames = list(c("cg00000029", "cg00000108", "ch.2.30415474F"), c("2001_R01C01", "007"))
)
detP <- betas * 0
pheno <- data.frame(Sample_Name = colnames(betas), Age = c(50L, 61L), group = factor(c("HC", "RA")))
helper <- function(x) x
save(helper, betas, detP, pheno, file = "workspace.RData")
saveRDS(t(betas), "betas.rds", compress = "xz")
