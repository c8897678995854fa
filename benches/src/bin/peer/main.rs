//! The same work done with vyre, as a process that can be timed from outside.

mod gpu;
mod programs;

use anyhow::{Context, Result, bail};
use vyre_foundation::ir::Program;
use vyre_reference::value::Value;
use vyre_script_benchmark::{fastest, load, save};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["reference", name] => {
            let (a, b) = (load("a.npy")?, load("b.npy")?);
            let program = programs::workload(name, a.len() as u32).context("no such workload")?;
            let (seconds, out) = fastest(2, || reference(&program, &[bytes(&a), bytes(&b)]))?;
            println!("{seconds}");
            save("peer.npy", &out)
        }
        ["context"] => gpu::check_all([]),
        ["matrix"] => gpu::check_all(programs::matrix()?),
        ["kernels", count] => gpu::check_all(programs::distinct(count.parse()?)),
        _ => bail!("`benchmark` runs this"),
    }
}

fn reference(program: &Program, inputs: &[Vec<u8>]) -> Result<Vec<u32>> {
    let values: Vec<Value> = inputs.iter().map(|input| Value::Bytes(input.as_slice().into())).collect();
    Ok(words(&vyre_reference::reference_eval(program, &values)?.first().context("no output")?.to_bytes()))
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}
