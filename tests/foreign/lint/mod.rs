//! Holds `vyre-script lint` to NVIDIA's `ptxas`.

mod agreement;
mod cases;
mod judges;
mod mutate;
