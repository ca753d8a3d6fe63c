# Writes other_outcomes.csv. From the top of the checkout: Rscript tests/outcomes/from_r/other_outcomes.R
# Made with R 4.5.3 and survival 3.8-12.
library(survival)
d <- transform(read.csv("sample_data/gbsg2.csv"), treated = horTh == "yes", x = log(pnodes), grade = tgrade)
exact <- glm.control(epsilon = 1e-12)
term <- function(model, name) unname(summary(model)$coefficients[name, 1:2])
hc2 <- function(model, name) {
  influence <- solve(crossprod(model.matrix(model)), t(model.matrix(model)))[name, ]
  c(unname(coef(model)[name]), sqrt(sum(influence^2 * resid(model)^2 / (1 - hatvalues(model)))))
}
old <- subset(d, age > 55)
periods <- survSplit(Surv(time, cens) ~ treated, d, cut = 640, episode = "period")
curves <- summary(survfit(Surv(time, cens) ~ treated, d), times = 1000)
found <- list(
  logistic_drug = term(glm(cens ~ treated + grade, binomial, d, control = exact), "treatedTRUE"),
  logistic_old = term(glm(cens ~ treated, binomial, old, control = exact), "treatedTRUE"),
  logistic_slope = term(glm(cens ~ treated + x, binomial, d, control = exact), "x"),
  logistic_treated_slope = term(glm(cens ~ x, binomial, subset(d, treated), control = exact), "x"),
  logistic_interaction = term(glm(cens ~ treated * x + grade, binomial, d, control = exact), "treatedTRUE:x"),
  logistic_p = c(mantelhaen.test(d$treated, d$cens, d$grade, correct = FALSE)$p.value, NA),
  linear_drug = hc2(lm(tsize ~ treated + grade, d), "treatedTRUE"),
  linear_old = with(t.test(tsize ~ treated, old), c(diff(estimate), stderr)),
  linear_slope = hc2(lm(tsize ~ treated + x, d), "x"),
  linear_treated_slope = hc2(lm(tsize ~ x, subset(d, treated)), "x"),
  linear_interaction = hc2(lm(tsize ~ treated * x + grade, d), "treatedTRUE:x"),
  treated_mean_limits = t.test(d$tsize[d$treated])$conf.int,
  treated_rate_limits = prop.test(sum(d$cens[d$treated]), sum(d$treated), correct = FALSE)$conf.int,
  cox_treated_slope = unname(summary(coxph(Surv(time, cens) ~ x, subset(d, treated)))$coefficients[1, c(1, 3)]),
  early_and_late = sapply(1:2, function(k) exp(coef(coxph(Surv(tstart, time, cens) ~ treated, subset(periods, period == k))))),
  milestone_difference = c(diff(curves$surv), sqrt(sum(curves$std.err^2))))
write.csv(do.call(rbind, lapply(found, function(pair) setNames(signif(pair, 9), c("first", "second")))),
  "tests/outcomes/from_r/other_outcomes.csv")
