# Write expected.tsv and versions.txt from subjects.tsv and effects.tsv, in this directory.
library(survival)
suppressMessages(library(metafor))

rows <- list()
add_rows <- function(table, model, values) {
  rows[[length(rows) + 1]] <<- data.frame(
    table, model, statistic = names(values), value = sprintf("%.15g", values)
  )
}
name_effect <- function(...) setNames(c(...), c("effect", "low", "high", "standard_error", "p"))

subjects <- read.delim("subjects.tsv")
for (name in unique(subjects$table)) {
  data <- subjects[subjects$table == name, ]
  data$z <- as.numeric(scale(data$fraction))
  fit <- lm(fraction ~ age + site, data)
  terms <- coef(summary(fit))["age", ]
  add_rows(name, "linear", name_effect(terms[1], confint(fit)["age", ], terms[2], terms[4]))

  formulas <- list(cox = Surv(time, event) ~ z, cox_adjusted = Surv(time, event) ~ age + site + z)
  for (model in names(formulas)) {
    fit <- coxph(formulas[[model]], data, eps = 1e-11)
    terms <- coef(summary(fit))["z", ]
    add_rows(name, model, c(
      name_effect(terms[1], confint(fit)["z", ], terms[3], terms[5]),
      likelihood_ratio_p = anova(fit)["z", "Pr(>|Chi|)"],
      proportional_hazards_p = cox.zph(fit)$table["z", "p"]
    ))
  }
  statistic <- survdiff(Surv(time, event) ~ I(fraction > median(fraction)), data)$chisq
  add_rows(name, "log_rank", c(p = pchisq(statistic, 1, lower.tail = FALSE)))
  curve <- summary(survfit(Surv(time, event) ~ 1, data), times = c(10, 20, 40))
  add_rows(name, "kaplan_meier", setNames(curve$surv, curve$time))
}

effects <- read.delim("effects.tsv")
for (name in unique(effects$table)) {
  data <- effects[effects$table == name, ]
  fit <- rma(data$effect, sei = data$standard_error, method = "PM", control = list(tol = 1e-14))
  fixed <- rma(data$effect, sei = data$standard_error, method = "FE")
  add_rows(name, "pooled", c(
    name_effect(fit$beta, fit$ci.lb, fit$ci.ub, fit$se, fit$pval),
    tau_squared = fit$tau2, i_squared = fixed$I2 / 100, heterogeneity_p = fit$QEp
  ))
}

write.table(do.call(rbind, rows), "expected.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
writeLines(
  c(R.version.string, paste("survival", packageVersion("survival")),
    paste("metafor", packageVersion("metafor"))),
  "versions.txt"
)
