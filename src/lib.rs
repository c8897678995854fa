#![allow(dead_code, unused_imports)]
mod codegen;
mod data;
mod ir;
mod lanes;
mod ptx;
mod reference;
mod sanitize;
