//! Writes a program as PTX, and as CUDA C++.
//!
//! The two generators share the listing and the warp pass, and no operation. Neither knows how
//! its text is compiled or run.

pub mod cuda;
mod listing;
pub mod ptx;
mod warp;

pub use listing::Generated;

use crate::ir::{Memory, Program};

/// A user's name as an identifier, whatever it holds; `prefix` makes it unique and no keyword.
fn identifier(prefix: &str, name: &str) -> String {
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut identifier = [prefix, "_", words.next().unwrap_or_default()].concat();
    identifier.extend(words.flat_map(|word| ["_", word]));
    identifier.truncate(64);
    identifier
}

fn entry_name(program: &Program) -> String {
    identifier("kernel", &program.signature.name)
}

fn param_name(program: &Program, index: usize) -> String {
    identifier(&format!("p{index}"), &program.signature.params[index].name)
}

fn memory_name(program: &Program, memory: Memory) -> String {
    match memory {
        Memory::Buffer(index) => param_name(program, index),
        Memory::Array(index) => {
            let array = &program.arrays[index];
            let prefix = format!("{}{index}", array.space);
            array.name.as_ref().map_or_else(|| prefix.clone(), |name| identifier(&prefix, name))
        }
    }
}
