# Writes the two files beside it, with base R alone: Rscript write.R
poll <- data.frame(
  age = c(20.5, NA, 40),
  visits = c(1L, NA, 3L),
  voted = c(TRUE, NA, FALSE),
  town = c("K\u00f6ln", NA, "NA"),
  often = ordered(c("Always", NA, "Never"), c("Never", "Sometimes", "Always")),
  side = addNA(factor(c("Left", NA, "Left"))),
  day = as.Date(c("2020-03-26", NA, "1900-01-01")),
  began = as.POSIXct(c("2024-01-01 22:00", NA, "2024-06-01 01:00"), tz = "America/New_York"),
  took = as.difftime(c(1, NA, 2.5), units = "hours"),
  row.names = c("ann", "bo", "cy")
)
attr(poll$often, "label") <- "How often do you cycle?"
poll$agree <- structure(
  c(1, 9, 2),
  labels = c(Agree = 1, Disagree = 2, Neither = 3, Refused = 9), na_values = 9,
  class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")
)
poll$scaled <- scale(1:3)
poll$vector <- matrix(1:6, 3)
poll$nested <- data.frame(a = 1:3)
saveRDS(poll, "poll.rds")

waves <- list(march = data.frame(n = 1:2), june = data.frame(n = 3:5))
census <- data.frame(count = 10)
double <- function(x) 2 * x
save(waves, census, double, file = "workspace.RData", version = 2, compress = "xz")
