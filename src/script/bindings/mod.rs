//! The functions that scripts call, one file for each part of the manual.

mod assertions;
mod bounded;
mod bulk;
mod control;
mod declare;
mod kernels;
mod memory;
mod operations;
mod resident;
mod running;
mod searches;
mod storage;
mod tensors;

use super::{
    call::{Api, Call, Outcome, value},
    convert::describe,
    diagnose::LANE,
    guards,
    host::Host,
    recording::{Array, Lane},
};
use crate::{
    check::{Failure, Kernel},
    data::{Tensor, Type},
};
use rhai::{Engine, Module};
use std::rc::Rc;

pub(super) fn install(engine: &mut Engine, host: &Rc<Host>) {
    let mut api = Api { module: Module::new(), host: host.clone() };
    for bind in [
        declare::bind,
        tensors::bind,
        storage::bind,
        bulk::bind,
        kernels::bind,
        operations::bind,
        memory::bind,
        control::bind,
        running::bind,
        resident::bind,
        assertions::bind,
        guards::bind,
        bounded::bind,
        searches::bind,
        printing,
    ] {
        bind(&mut api);
    }
    engine.register_global_module(api.module.into());

    let mut corpora = Api { module: Module::new(), host: host.clone() };
    tensors::bind_corpora(&mut corpora);
    engine.register_static_module("corpus", corpora.module.into());

    engine
        .register_type_with_name::<Lane>(LANE)
        .register_type_with_name::<Array>("buffer")
        .register_type_with_name::<Tensor>("tensor");
    engine
        .register_type_with_name::<Type>("type")
        .register_type_with_name::<Rc<Kernel>>("kernel")
        .register_type_with_name::<running::Launches>("launch");
}

fn printing(api: &mut Api) {
    fn caught(call: &Call) -> Outcome {
        let failure = call.args[0].clone().cast::<Failure>();
        value(
            failure
                .findings
                .iter()
                .map(|finding| format!("{finding}\nFix: {}", finding.fix.as_deref().unwrap_or_default()))
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
    for usage in ["to_string(value)", "to_debug(value)"] {
        api.method::<Tensor>(usage, |call| value(call.arg::<Tensor>(0)?.to_string()));
        api.method::<Type>(usage, |call| value(call.arg::<Type>(0)?.constant_name()));
        api.method::<Lane>(usage, |call| value(describe(&call.args[0])));
        api.method::<Failure>(usage, caught);
    }
}
