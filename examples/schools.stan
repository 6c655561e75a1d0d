// The eight schools (Rubin, 1981), in the non-centred form.
data {
  int<lower=1> J;
  vector[J] y;
  vector<lower=0>[J] se;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J] z;
}
transformed parameters {
  vector[J] theta = mu + tau * z;
  real lprior = normal_lpdf(mu | 0, 5) + cauchy_lpdf(tau | 0, 5);
}
model {
  target += lprior;
  z ~ std_normal();
  y ~ normal(theta, se);
}
generated quantities {
  vector[J] log_lik;
  for (j in 1:J) {
    log_lik[j] = normal_lpdf(y[j] | theta[j], se[j]);
  }
  real new_school = normal_rng(mu, tau);
}
