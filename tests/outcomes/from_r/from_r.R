# Writes from_r.csv. From the top of the checkout: Rscript tests/outcomes/from_r/from_r.R
# Made with R 4.2.2 and survival 3.5-3.
library(survival)
here <- "tests/outcomes/from_r/"
gbsg2 <- with(read.csv("sample_data/gbsg2.csv"),
  data.frame(time, event = cens, treated = horTh == "yes", stratum = 0, grade = tgrade))
prostate <- with(read.csv("sample_data/prostate.csv"),
  data.frame(time = dtime, event = died, treated = rx %in% c("1.0 mg estrogen", "5.0 mg estrogen"), stratum = 0))
small <- transform(read.csv(paste0(here, "small_trials.csv")), stratum = 0)
trials <- c(list(gbsg2 = gbsg2, gbsg2_by_grade = transform(gbsg2, stratum = grade), prostate = prostate),
  split(small, small$case))

describe <- function(d) {
  horizon <- 0.75 * min(tapply(d$time, d$treated, max))
  arms <- summary(survfit(Surv(time, event) ~ treated, d, conf.type = "log-log"), rmean = horizon)$table
  reverse <- summary(survfit(Surv(time, 1 - event) ~ 1, d, conf.type = "log-log"))$table
  model <- coxph(Surv(time, event) ~ treated + strata(stratum), d, ties = "efron", eps = 1e-11)
  limits <- summary(model)$conf.int
  fractional <- survfit(Surv(time, event) ~ 1, d, weights = 1 / (1 + seq_len(nrow(d)) %% 4), robust = TRUE,
    conf.type = "log-log")
  at <- summary(fractional, times = horizon)
  c(horizon = horizon,
    median = unname(arms[, "median"]), median_lower = unname(arms[, "0.95LCL"]),
    median_upper = unname(arms[, "0.95UCL"]), mean = unname(arms[, "rmean"]),
    mean_error = unname(arms[, "se(rmean)"]), follow_up = unname(reverse["median"]),
    hazard_ratio = limits[1], hazard_ratio_lower = limits[3], hazard_ratio_upper = limits[4],
    p = 1 - pchisq(survdiff(Surv(time, event) ~ treated + strata(stratum), d)$chisq, 1),
    proportional_hazards_p = cox.zph(model, transform = "km")$table[1, "p"],
    fractional = at$surv, fractional_lower = at$lower, fractional_upper = at$upper)
}
write.csv(signif(sapply(trials, describe), 10), paste0(here, "from_r.csv"), na = "")
