//! Holds `vyre-script lint` to NVIDIA's `ptxas`.

mod agreement;
mod cases;
#[path = "../common/mod.rs"]
mod common;
mod judges;
mod mutate;
