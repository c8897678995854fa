//! vyre's PTX for a launch, and the arguments that its driver would give it.

use crate::{
    error::{Error, Result},
    programs::Prepared,
    protocol::{Argument, Bytes, Launch, Ptx},
};
use vyre_driver::{BindingPlan, LaunchPlan, grid_sync::contains_grid_sync, validation::LaunchGeometryLimits};
use vyre_driver_cuda::codegen::program_to_ptx_for_sm;
use vyre_reference::execution::is_reference_input;

/// Those of every CUDA GPU.
const LIMITS: LaunchGeometryLimits = LaunchGeometryLimits {
    backend: "CUDA",
    max_threads_per_block: 1024,
    max_block_dim: [1024, 1024, 64],
    max_grid_dim: [i32::MAX as u32, 65_535, 65_535],
    max_threads_per_sm: 2048,
};

pub fn compile(launch: &Launch, sm: u32) -> Result<Ptx> {
    let prepared = Prepared::new(launch)?;
    let (program, config) = (&prepared.program, &prepared.config());
    let text = program_to_ptx_for_sm(program, config, sm).map_err(Error::of_vyre)?;

    let inputs = prepared.bindings().filter(|(buffer, _)| is_reference_input(buffer));
    let lengths = inputs.map(|(buffer, param)| param.len.unwrap_or(0) * buffer.element().min_bytes());
    let bindings = BindingPlan::from_input_lengths(program, &Vec::from_iter(lengths)).map_err(Error::of_vyre)?;
    let plan = LaunchPlan::from_bindings(program, &bindings.bindings, config, LIMITS).map_err(Error::of_vyre)?;

    // The entry takes a pointer for each buffer, in the order of their bindings, and then one to their lengths.
    let mut buffers = Vec::from_iter(prepared.bindings().enumerate());
    buffers.sort_by_key(|(_, (buffer, _))| buffer.binding());
    let pointers = buffers
        .into_iter()
        .map(|(index, (_, param))| param.value.clone().map_or(Argument::Param(index), Argument::Data));
    let lengths = Argument::Data(Bytes(plan.param_words.iter().flat_map(|word| word.to_le_bytes()).collect()));
    let args = pointers.chain([lengths]).collect();
    Ok(Ptx { text, entry: "main".into(), args, cooperative: contains_grid_sync(program), shared_bytes: 0 })
}
