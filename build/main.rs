//! Makes what the binary has built in.

mod standins;
mod words;

use std::{env, error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    words::write(&out)?;
    standins::build(&out)
}
