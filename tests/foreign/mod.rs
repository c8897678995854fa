//! Users' own CUDA and PTX: the emulator, the lint, and other compilers' output.

mod aprender;
mod forms;
mod fuzz;
mod interface;
mod lint;
mod sources;
mod triton;
mod twins;
