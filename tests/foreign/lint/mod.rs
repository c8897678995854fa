//! Holds `vyre-script lint` to NVIDIA's `ptxas`.

mod agreement;
mod cases;
pub mod judges;
pub mod mutate;
