//! vyre's two GPU paths, each held to its reference.

use crate::{programs::Case, reference, words};
use anyhow::{Context, Result, anyhow, ensure};
use vyre_driver::{BindingSet, BoundResource, DispatchConfig};
use vyre_driver_cuda::{CUDA_BACKEND_ID, CudaBackend};
use vyre_foundation::ir::ProgramGraph;
use vyre_megakernel::{CompileRequest, Digest, ExternalFacts, SearchBudget};

pub fn check_all(cases: impl IntoIterator<Item = Case>) -> Result<()> {
    let (backend, mut lanes) = (CudaBackend::acquire().map_err(|error| anyhow!("{error}"))?, 0);
    for case in cases {
        let wanted = reference(&case.program, &case.inputs)?;
        let direct = backend.dispatch(&case.program, &case.inputs, &DispatchConfig::default())?.remove(0);
        for got in [words(&direct), words(&compiled(&case)?)] {
            let is_nan = |bits: u32| f32::from_bits(bits).is_nan();
            let agree = |(&got, &want): (&u32, &u32)| {
                got == want || case.gives_floats && (got.abs_diff(want) == 1 || is_nan(got) && is_nan(want))
            };
            ensure!(
                got.len() == wanted.len() && got.iter().zip(&wanted).all(agree),
                "vyre's GPU and its reference differ"
            );
            lanes += got.len();
        }
    }
    println!("{lanes}");
    Ok(())
}

fn compiled(case: &Case) -> Result<Vec<u8>> {
    let (graph, facts) = (
        ProgramGraph::from_program("case", case.program.clone())?,
        ExternalFacts::new(Digest([0; 32]), Default::default()),
    );
    let request = CompileRequest::new(graph, facts, SearchBudget::new(128, 128, 0, 0, 128), 60_000).validate()?;
    let cuda = vyre_driver::backend::backend_registration(CUDA_BACKEND_ID)?;
    let envelope =
        vyre_megakernel::attach_target(vyre_megakernel::compile(&request)?, cuda.target_compiler()?.as_ref())?;
    let artifact = envelope.neutral();
    let instance = cuda.materializer()?.materialize(artifact, &envelope.target_payloads()[0])?;

    let value = |name: &str| {
        artifact
            .resources()
            .iter()
            .find(|resource| resource.name == name)
            .map(|resource| resource.value)
            .context("no such buffer")
    };
    let mut bindings = BindingSet::new(artifact.digest());
    for (name, input) in ["a", "b"].into_iter().zip(&case.inputs) {
        bindings.insert(value(name)?, BoundResource::Host(input.clone()));
    }
    let (done, out) = (instance.submit(bindings)?.wait()?, value("out")?);
    done.outputs.get(&out).or(done.retained.get(&out)).cloned().context("no output")
}
