//! A folder of suites under `cargo test`, with an oracle written in Rust: `cargo test --example embedding`.

use std::process::ExitCode;
use vyre_script::{Harness, Value};

pub fn main() -> ExitCode {
    Harness::new("examples/embedding/suites")
        .function("integer_roots(x)", "The square root of each lane of a U32 tensor, rounded down.", integer_roots)
        .main()
}

fn integer_roots(args: &[Value]) -> Result<Value, String> {
    let [Value::U32(x)] = args else { return Err("`integer_roots` takes a U32 tensor".into()) };
    Ok(Value::U32(x.iter().map(|lane| lane.isqrt()).collect()))
}
