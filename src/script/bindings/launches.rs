//! What `launch` and `sequence` give, and how a script's values become a launch's bindings.

use super::{
    foreign::{self, Alias, Buffers, Empty, LaunchRequest, Undeclared},
    resident::ScriptHandle,
};
use crate::{
    check::{Binding, Constant, Invocation, Kernel, LaunchOptions, Run, require_shape},
    data::{Tensor, Type},
    ir::{Op, Param, Role},
    script::{
        call::{Call, Outcome, mistake, value},
        convert::{FromScript, describe, from_script},
        diagnose,
        recording::Lane,
    },
};
use rhai::Dynamic;
use std::{collections::BTreeMap, rc::Rc};

/// One launch.
#[derive(Clone)]
pub(super) enum Planned {
    Ready(Invocation),
    /// Its signature depends on buffers that an earlier step of a sequence must bring.
    Deferred(Undeclared, LaunchRequest),
}

/// What `launch`, `sequence` and `elementwise` give.
#[derive(Clone)]
pub(super) struct Launches {
    pub steps: Rc<[Planned]>,
    pub is_sequence: bool,
    /// The operation whose bound holds unless the check states a tolerance.
    pub approximate: Option<(Op, Type)>,
}

from_script! { Launches, "a `launch`, a `sequence` or an `elementwise`"; }

impl Launches {
    pub fn single(step: Planned, approximate: Option<(Op, Type)>) -> Outcome {
        value(Self { steps: [step].into(), is_sequence: false, approximate })
    }

    pub fn invocations(&self, call: &Call) -> Outcome<Vec<Invocation>> {
        let mut all = Vec::new();
        for step in self.steps.iter() {
            let invocation = match step {
                Planned::Ready(invocation) => Some(invocation.clone()),
                Planned::Deferred(kernel, launch) => {
                    let earlier = Run::new(&all, self.is_sequence)?;
                    let inferred = foreign::infer(call, kernel, launch, &Buffers::Earlier(&earlier));
                    inferred.map_err(|stop| stop.map_failure(|failure| failure.at(&launch.at)))?
                }
            };
            all.extend(invocation);
        }
        Ok(all)
    }

    pub fn run(&self, call: &Call) -> Outcome<Run> {
        Ok(Run::new(&self.invocations(call)?, self.is_sequence)?)
    }

    pub fn first_kernel(&self, call: &Call) -> Outcome<Rc<Kernel>> {
        match &self.invocations(call)?[..] {
            [only] => Ok(only.kernel.clone()),
            _ => mistake("a sequence has no one kernel", "give one `launch`"),
        }
    }
}

/// The kernel, its values and its options, from argument `first` on.
pub(super) fn plan(call: &Call, first: usize, buffers: &Buffers) -> Outcome<Planned> {
    let undeclared = Undeclared::from_script(&call.args[first]);
    let declared = undeclared.is_none().then(|| call.arg::<Rc<Kernel>>(first)).transpose()?;
    let values = call.optional(first + 1)?.unwrap_or_default();
    let given = call
        .options(first + 2, &["grid", "workgroup", "cluster", "shared_bytes", "cooperative", "dependent", "globals"])?;
    let options = LaunchOptions {
        grid: given.get("grid")?,
        has_default_grid: given.get::<Dynamic>("grid")?.is_none(),
        shared_bytes: given.get("shared_bytes")?.unwrap_or(0),
        cooperative: given.get("cooperative")?.unwrap_or(false),
        cluster: given.get("cluster")?,
        dependent: given.get("dependent")?.unwrap_or(false),
        globals: given.entries("globals")?,
    };
    let launch = LaunchRequest { values, workgroup: given.get("workgroup")?, options, at: call.at() };
    let kernel = match (declared, undeclared) {
        (Some(kernel), _) => foreign::with_workgroup(&kernel, launch.workgroup.or(Some(kernel.signature().workgroup)))?,
        (_, Some(Undeclared::NoWorkgroup(kernel))) => foreign::with_workgroup(&kernel, launch.workgroup)?,
        (_, undeclared) => {
            let kernel = undeclared.map_or_else(|| call.arg(first), Ok)?;
            let ready = foreign::infer(call, &kernel, &launch, buffers)?;
            return Ok(ready.map_or(Planned::Deferred(kernel, launch), |ready| launched(call, ready)));
        }
    };
    let (params, mut bindings) = (&kernel.signature().params, BTreeMap::new());
    for (name, given) in launch.values {
        let Some(param) = params.iter().find(|param| param.name == name) else {
            let names = params.iter().map(|param| param.name.as_str());
            return Err(diagnose::no_such_parameter(&kernel.signature().name, &name, names).into());
        };
        let handle = if let Buffers::Resident(handle) = buffers { handle(&given).transpose()? } else { None };
        let binding = handle.map_or_else(|| binding(call, &kernel, param, given.flatten()), |it| Ok(it.binding()))?;
        bindings.insert(param.name.clone(), binding);
    }
    let kernel = kernel.sized_for(&bindings)?;
    Ok(launched(call, Invocation { kernel, bindings, options: launch.options, at: launch.at }))
}

/// Notes the kernel for the report.
pub(super) fn launched(call: &Call, invocation: Invocation) -> Planned {
    call.state().launched.add(&invocation.kernel, call.host.kernels_listed.get());
    Planned::Ready(invocation)
}

/// For a declared parameter.
fn binding(call: &Call, kernel: &Kernel, param: &Param, given: Dynamic) -> Outcome<Binding> {
    let is_scalar = param.role == Role::Scalar;
    let typed = given.read_lock::<Lane>().map(|lane| lane.operand.ty());
    if let Some(Empty { ty, shape }) = Empty::from_script(&given).filter(|_| param.role == Role::Output) {
        return Ok(require_shape(param, ty, shape.lanes()).map(|()| Binding::Empty)?);
    }
    Ok(match () {
        () if given.is::<Tensor>() => Binding::Data(given.cast()),
        () if given.is::<Constant>() && !is_scalar => Binding::Constant(given.cast()),
        () if given.is_array() => Binding::Data(call.tensor(param.ty, &given.cast::<rhai::Array>())?),
        () if given.is_string() && !is_scalar => Binding::Named(given.to_string()),
        () if given.is::<Alias>() && !is_scalar => Binding::Alias(given.cast::<Alias>().0),
        () if given.is_unit() && !is_scalar && kernel.foreign().is_some() => Binding::Null,
        () if is_scalar && typed.is_none_or(|ty| ty == param.ty) => Binding::Data(call.tensor(param.ty, &[given])?),
        () if given.is::<ScriptHandle>() => {
            return mistake("a resident buffer cannot be part of a `launch`", "use `r.dispatch(kernel, #{ … })`");
        }
        () => {
            let fix = if is_scalar { "give it a plain number" } else { "give it a tensor" };
            return mistake(format!("{param} cannot take {}", describe(&given)), fix);
        }
    })
}
