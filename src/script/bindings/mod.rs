//! The functions that scripts call, one file for each part of the manual.

mod arithmetic;
mod assertions;
mod backend;
mod bounded;
mod collections;
mod control;
mod declare;
pub(super) mod embedded;
mod foreign;
mod kernels;
mod launches;
mod memory;
mod operations;
mod property;
mod python;
mod resident;
mod running;
mod searches;
mod shapes;
mod storage;
mod tensors;
mod tolerance;

pub(super) use foreign::{Alias, Described, Empty, Undeclared};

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
            "Typed arrays on the host. A `shape` is a length, or the lengths of several axes, such as `[4, 8]`. `t[i]` and \
             `t[[row, column]]` give a plain number. `t[i]`, `len`, `slice`, `to_array` and `for` count the lanes flat.",
            tensors::bind,
        ),
        ("shapes", "The same lanes in another order or shape. An axis of -1 is the last.", shapes::bind),
        ("files", "Tensors in files. A path is relative to the script's file.", storage::bind),
        (
            "arithmetic",
            "Expected values without a loop. Every operation also takes whole tensors of one type, as in `2.0 * x + y`, \
             and they broadcast as in NumPy.",
            arithmetic::bind,
        ),
        ("python", "Expected values from NumPy or PyTorch.", python::bind),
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
        ("backends", "The compiler under test that `--backend` names, and its own programs.", backend::bind),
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
    collections::bind(&mut api);
    engine.register_global_module(api.module.into());

    let mut corpora = Api::new(host);
    corpora.chapter(
        "corpus",
        "Ready-made inputs that are dense in edge values. Those that name a type are vyre's, bit for bit.",
    );
    tensors::bind_corpora(&mut corpora);
    engine.register_static_module("corpus", corpora.module.into());

    for (rust_name, name) in type_names() {
        engine.register_type_with_name_raw(rust_name, name);
    }
}

/// Rust's name for each of our types, and the name that a script knows.
pub(super) fn type_names() -> [(&'static str, &'static str); 16] {
    use std::any::type_name;
    [
        (type_name::<Lane>(), LANE),
        (type_name::<Array>(), "buffer"),
        (type_name::<property::Tensors>(), "tensors"),
        (type_name::<Tensor>(), "tensor"),
        (type_name::<Type>(), "type"),
        (type_name::<Rc<Kernel>>(), "kernel"),
        (type_name::<foreign::Undeclared>(), "kernel"),
        (type_name::<foreign::Empty>(), "empty"),
        (type_name::<crate::check::Constant>(), "constant"),
        (type_name::<foreign::Alias>(), "alias"),
        (type_name::<foreign::Described>(), "descriptor"),
        (type_name::<launches::Launches>(), "launch"),
        (type_name::<resident::Session>(), "resident"),
        (type_name::<resident::ScriptHandle>(), "handle"),
        (type_name::<memory::ScriptTile>(), "tile"),
        (type_name::<Failure>(), "failure"),
    ]
}

fn printing(api: &mut Api) {
    fn caught(call: &Call) -> Outcome {
        let failure = call.args[0].clone().cast::<Failure>();
        value(failure.findings.iter().map(crate::finding::Finding::with_advice).join("\n"))
    }
    for (usage, user) in [("to_string(value) -> String", "print"), ("to_debug(value) -> String", "debug")] {
        api.about(format!("A tensor's first lanes, a type's name or a caught failure, as `{user}` shows it."));
        api.method::<Tensor>(usage, |call| value(call.arg::<Tensor>(0)?.to_string()));
        api.method::<Type>(usage, |call| value(call.arg::<Type>(0)?.constant_name()));
        api.method::<Lane>(usage, |call| value(describe(&call.args[0])));
        api.method::<Failure>(usage, caught);
    }
}
