//! The functions that scripts call, one file for each part of the manual.

mod arithmetic;
mod assertions;
mod bounded;
mod control;
mod declare;
pub(super) mod embedded;
mod foreign;
mod kernels;
mod launches;
mod memory;
mod operations;
mod property;
mod resident;
mod running;
mod searches;
mod storage;
mod tensors;

pub(super) use foreign::{Alias, Empty, Undeclared};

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
use itertools::Itertools;
use rhai::Engine;
use std::rc::Rc;

pub(super) fn install(engine: &mut Engine, host: &Rc<Host>) {
    let mut api = Api::new(host);
    let chapters: [(_, _, fn(&mut Api)); _] = [
        ("tests", "Declaring tests, and asking about the machine.", declare::bind),
        ("running", "Describing a run, and checking it.", running::bind),
        ("properties", "Tests over generated inputs.", property::bind),
        ("assertions", "Verdicts beside those of `check`.", assertions::bind),
        (
            "tensors",
            "Flat, typed arrays on the host. `t[i]` gives a plain number, and `for` goes over the lanes.",
            tensors::bind,
        ),
        ("files", "Tensors in files. A path is relative to the script's file.", storage::bind),
        (
            "arithmetic",
            "Expected values without a loop. Every operation also takes whole tensors, as in `2.0 * x + y`.",
            arithmetic::bind,
        ),
        ("kernels", "Defining a kernel and its parameters, and looking at its code.", kernels::bind),
        (
            "control",
            "Branches and loops on a lane's value. Rhai's own `if` and `for` run while the kernel is built.",
            control::bind,
        ),
        (
            "memory",
            "A kernel's arrays, atomics and barriers. `buffer[i]` loads, and `buffer[i] = v` stores.",
            memory::bind,
        ),
        ("values", "Typed values, a thread's position, and warps.", operations::bind),
        (
            "operations",
            "The operands of each have one type. `elementwise` takes any of them by name.",
            operations::bind_table,
        ),
        ("residents", "Buffers that a test keeps on the device by hand.", resident::bind),
        ("printing", "What a test prints is shown with its result.", printing),
        ("host", "Added by the program that runs the suites.", embedded::bind),
    ];
    for (name, text, bind) in chapters {
        api.chapter(name, text);
        bind(&mut api);
    }
    guards::bind(&mut api);
    bounded::bind(&mut api);
    searches::bind(&mut api);
    engine.register_global_module(api.module.into());

    let mut corpora = Api::new(host);
    corpora.chapter(
        "corpus",
        "Ready-made inputs that are dense in edge values. Those that name a type are vyre's, bit for bit.",
    );
    tensors::bind_corpora(&mut corpora);
    engine.register_static_module("corpus", corpora.module.into());

    engine
        .register_type_with_name::<Lane>(LANE)
        .register_type_with_name::<Array>("buffer")
        .register_type_with_name::<Tensor>("tensor")
        .register_type_with_name::<Type>("type")
        .register_type_with_name::<Rc<Kernel>>("kernel")
        .register_type_with_name::<property::Tensors>("tensors")
        .register_type_with_name::<foreign::Undeclared>("kernel")
        .register_type_with_name::<foreign::Empty>("empty")
        .register_type_with_name::<foreign::Alias>("alias")
        .register_type_with_name::<launches::Launches>("launch");
}

fn printing(api: &mut Api) {
    fn caught(call: &Call) -> Outcome {
        let failure = call.args[0].clone().cast::<Failure>();
        value(failure.findings.iter().map(crate::finding::Finding::with_advice).join("\n"))
    }
    for (usage, user) in [("to_string(value)", "print"), ("to_debug(value)", "debug")] {
        api.about(format!("A tensor's first lanes, a type's name or a caught failure, as `{user}` shows it."));
        api.method::<Tensor>(usage, |call| value(call.arg::<Tensor>(0)?.to_string()));
        api.method::<Type>(usage, |call| value(call.arg::<Type>(0)?.constant_name()));
        api.method::<Lane>(usage, |call| value(describe(&call.args[0])));
        api.method::<Failure>(usage, caught);
    }
}
