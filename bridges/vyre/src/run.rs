//! Runs launches on vyre's reference, or on the GPU by one of its driver's three ways.

use crate::{
    error::{Error, Result, bad_request},
    programs::Prepared,
    protocol::{Bytes, Launch, Param, Read, Route},
};
use vyre_driver::{BindingSet, BoundResource};
use vyre_driver_cuda::{CUDA_BACKEND_ID, CudaBackend, CudaResidentBuffer};
use vyre_foundation::ir::ProgramGraph;
use vyre_megakernel::{CompileRequest, Digest, ExternalFacts, SearchBudget};
use vyre_reference::{
    execution::{is_reference_input, is_reference_output, reference_eval_with_grid},
    value::Value,
};

#[derive(Default)]
pub struct Runner {
    cuda: Option<CudaBackend>,
}

impl Runner {
    pub fn run(
        &mut self,
        route: Route,
        mut buffers: Vec<Bytes>,
        launches: &[Launch],
        reads: &[Read],
    ) -> Result<Vec<Bytes>> {
        let steps = launches.iter().map(Prepared::new).collect::<Result<Vec<_>>>()?;
        if route == Route::Resident {
            return resident(self.cuda()?, &buffers, &steps, reads);
        }
        for step in &steps {
            let inputs = step.bindings().filter(|(buffer, _)| is_reference_input(buffer));
            let inputs =
                inputs.map(|(_, param)| Ok(contents(param, &buffers)?.to_vec())).collect::<Result<Vec<_>>>()?;
            let outputs = match route {
                Route::Reference => reference(step, inputs)?,
                Route::Direct => {
                    self.cuda()?.dispatch(&step.program, &inputs, &step.config()).map_err(Error::of_vyre)?
                }
                Route::Compiled => compiled(step, inputs)?,
                Route::Ptx | Route::Resident => return bad_request("this path is asked for its PTX, not run"),
            };
            let written = Vec::from_iter(step.bindings().filter(|(buffer, _)| is_reference_output(buffer)));
            if written.len() != outputs.len() {
                return Err(Error::Failed(format!("vyre gave {} buffers for {}", outputs.len(), written.len())));
            }
            for ((declared, param), output) in written.into_iter().zip(outputs) {
                let buffer = param.buffer.and_then(|index| buffers.get_mut(index));
                let range = declared.output_byte_range().or(buffer.as_ref().map(|it| 0..it.0.len()));
                match buffer.zip(range).and_then(|(buffer, range)| buffer.0.get_mut(range)) {
                    Some(place) if place.len() == output.len() => place.copy_from_slice(&output),
                    _ => return Err(Error::Failed(format!("vyre gave {} bytes for `{}`", output.len(), param.name))),
                }
            }
        }
        let read = |it: &Read| Some(Bytes(buffers.get(it.buffer)?.0.get(it.offset..)?.get(..it.bytes)?.to_vec()));
        reads.iter().map(read).collect::<Option<_>>().map_or_else(|| bad_request("a read is outside its buffer"), Ok)
    }

    fn cuda(&mut self) -> Result<&CudaBackend> {
        Ok(match &mut self.cuda {
            Some(cuda) => cuda,
            none => none.insert(CudaBackend::acquire().map_err(Error::of_vyre)?),
        })
    }
}

fn contents<'a>(param: &'a Param, buffers: &'a [Bytes]) -> Result<&'a [u8]> {
    let bytes = param.value.as_ref().or_else(|| buffers.get(param.buffer?));
    bytes.map_or_else(|| bad_request(format!("`{}` has no buffer and no value", param.name)), |it| Ok(&it.0[..]))
}

fn reference(step: &Prepared, inputs: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    let inputs = Vec::from_iter(inputs.into_iter().map(|bytes| Value::Bytes(bytes.into())));
    let outputs = reference_eval_with_grid(&step.program, &inputs, step.launch.grid).map_err(Error::of_vyre)?;
    Ok(outputs.iter().map(Value::to_bytes).collect())
}

/// Through vyre's ahead-of-time artifact.
fn compiled(step: &Prepared, inputs: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    let run = || -> std::result::Result<_, Box<dyn std::error::Error>> {
        let graph = ProgramGraph::from_program("launch", step.program.clone())?;
        let facts = ExternalFacts::new(Digest([0; 32]), Default::default());
        let request = CompileRequest::new(graph, facts, SearchBudget::new(128, 128, 0, 0, 128), 1 << 30).validate()?;
        let cuda = vyre_driver::backend::backend_registration(CUDA_BACKEND_ID)?;
        let envelope =
            vyre_megakernel::attach_target(vyre_megakernel::compile(&request)?, cuda.target_compiler()?.as_ref())?;
        let (artifact, payload) = (envelope.neutral(), envelope.target_payloads().first().ok_or("it made no PTX")?);
        let instance = cuda.materializer()?.materialize(artifact, payload)?;

        let value = |name: &str| {
            let resource = artifact.resources().iter().find(|resource| resource.name == name);
            resource.map(|it| it.value).ok_or_else(|| format!("its artifact has lost the buffer `{name}`"))
        };
        let mut bindings = BindingSet::new(artifact.digest());
        bindings.set_invocation_grid(step.launch.grid)?;
        for ((buffer, _), input) in step.bindings().filter(|(buffer, _)| is_reference_input(buffer)).zip(inputs) {
            bindings.insert(value(buffer.name())?, BoundResource::Host(input));
        }
        let mut done = instance.submit(bindings)?.wait()?;
        let output = |name: &str| {
            let bytes = value(name).map(|it| done.outputs.remove(&it).or_else(|| done.retained.remove(&it)))?;
            bytes.ok_or_else(|| format!("its artifact gave nothing for `{name}`"))
        };
        let written = step.bindings().filter(|(buffer, _)| is_reference_output(buffer));
        Ok(written.map(|(buffer, _)| buffer.name()).map(output).collect::<std::result::Result<_, _>>()?)
    };
    run().map_err(Error::of_vyre)
}

/// Nothing comes back between the launches, and then only the ranges that are read.
fn resident(cuda: &CudaBackend, buffers: &[Bytes], steps: &[Prepared], reads: &[Read]) -> Result<Vec<Bytes>> {
    let mut handles = Vec::new();
    let mut upload = |bytes: &[u8]| -> Result<CudaResidentBuffer> {
        let handle = cuda.allocate_resident(bytes.len()).map_err(Error::of_vyre)?;
        handles.push(handle);
        cuda.upload_resident(handle, bytes).map_err(Error::of_vyre).map(|()| handle)
    };
    let mut run = || {
        let shared = buffers.iter().map(|buffer| upload(&buffer.0)).collect::<Result<Vec<_>>>()?;
        let find =
            |index: usize| shared.get(index).map_or_else(|| bad_request("there is no such buffer"), |it| Ok(*it));
        for step in steps {
            let mut bindings = Vec::from_iter(step.bindings());
            bindings.sort_by_key(|(buffer, _)| buffer.binding());
            let bound = bindings.into_iter().map(|(_, it)| it.buffer.map_or_else(|| upload(contents(it, &[])?), find));
            let bound = bound.collect::<Result<Vec<_>>>()?;
            cuda.dispatch_resident(&step.program, &bound, &step.config()).map_err(Error::of_vyre)?;
        }
        let ranges = reads.iter().map(|it| Ok((find(it.buffer)?, it.offset, it.bytes))).collect::<Result<Vec<_>>>()?;
        let mut outputs = vec![Vec::new(); reads.len()];
        cuda.download_resident_ranges_into(&ranges, &mut Vec::from_iter(&mut outputs)).map_err(Error::of_vyre)?;
        Ok(outputs.into_iter().map(Bytes).collect())
    };
    let outputs = run();
    let freed = handles.into_iter().try_for_each(|handle| cuda.free_resident(handle)).map_err(Error::of_vyre);
    outputs.and_then(|outputs| freed.map(|()| outputs))
}
