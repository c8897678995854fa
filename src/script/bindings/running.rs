//! Describing runs, and checking them.

use super::{assertions, kernels::DEFAULT_WORKGROUP, resident::ScriptHandle};
use crate::{
    check::{Binding, Code, Expectations, Invocation, Kernel, LaunchOptions, Oracle, Path, Run},
    data::{Scalar, Tensor, Tolerance, Type},
    ir::{Action, Builder, Element, Expr, Memory, Op, Operand, Param, Position, Program, Role},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::{FromScript, describe, from_script},
        diagnose,
        recording::Lane,
    },
};
use rhai::{Dynamic, FnPtr, Map};
use std::{collections::BTreeMap, rc::Rc};

/// What `launch`, `sequence` and `elementwise` give.
#[derive(Clone)]
pub(super) struct Launches {
    invocations: Rc<[Invocation]>,
    is_sequence: bool,
    ulp: u64,
}

from_script! { Launches, "a `launch`, a `sequence` or an `elementwise`"; }

impl Launches {
    fn single(invocation: Invocation, ulp: u64) -> Outcome {
        value(Self { invocations: [invocation].into(), is_sequence: false, ulp })
    }

    fn run(&self) -> Outcome<Run> {
        Ok(Run::new(&self.invocations, self.is_sequence)?)
    }
}

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Describes a run, with a value for each parameter but the outputs. Options: `grid` (workgroups, a number or \
         `[x, y, z]`; by default enough for the longest writable buffer), `shared_bytes`, `cooperative`, and \
         `globals` (tensors for a CUDA or PTX file's variables, by name).",
    );
    api.function("launch(kernel, #{ name: value }?, options?)", |call| {
        Launches::single(invocation(call, 0, |_| None)?, 0)
    });
    api.about(
        "A ready launch whose `out[i]` is `op` of lane `i` of each tensor. `op` is an operation's name, or a closure \
         such as `|a, b| a * b + 1`. Options: `ftz`, `workgroup`.",
    );
    api.function("elementwise(op, [tensors], options?)", elementwise);
    api.about(
        "Launches that run in turn over buffers that stay on the device. A buffer left unbound is the earlier step's \
         of that name; binding a string gives it another name.",
    );
    api.function("sequence([launches])", |call| {
        let invocations: Rc<[Invocation]> =
            call.arg::<Vec<Launches>>(0)?.iter().flat_map(|launches| launches.invocations.iter().cloned()).collect();
        if invocations.is_empty() {
            return mistake("this sequence has no step", "give it at least one launch");
        }
        value(Launches { invocations, is_sequence: true, ulp: 0 })
    });
    api.about(
        "Runs the reference and every chosen path, compares every lane of every writable buffer, and gives the \
         outputs by name. Options: `ulp`, or `abs` and `rel` (by default exact, or the bound of an `elementwise` \
         operation); `expect` (tensors by name); `oracle` (a scripted kernel or a launch); `ranges` (`[[byte_offset, \
         byte_len]]` by name); `unordered` (names of buffers whose order does not matter); `paths`; `sample` (how \
         many workgroups the CPU computes); `shape` (`[rows, columns]`, or such shapes by name, for the report's \
         heat map).",
    );
    api.function("check(run, options?)", check);
    api.about("One path's outputs by name, not compared with anything.");
    api.function("dispatch(run, path)", |call| {
        let (mut launches, path): (Launches, _) = (call.arg(0)?, call.arg(1)?);
        // What the reference gives by hand serves as an oracle.
        if path != Path::Reference {
            let bench = call.host.bench.borrow();
            launches.invocations = launches.invocations.iter().map(|launch| bench.watched(launch.clone())).collect();
        }
        let run = launches.run()?;
        by_name(call.host.bench.borrow_mut().dispatch(&run, path)?)
    });
}

fn by_name(outputs: Vec<(String, Tensor)>) -> Outcome {
    value(outputs.into_iter().map(|(name, tensor)| (name.into(), Dynamic::from(tensor))).collect::<Map>())
}

/// The kernel, its values and its options, from argument `first` on. `special` may take a value first.
pub(super) fn invocation(
    call: &Call,
    first: usize,
    special: impl Fn(&Dynamic) -> Option<Outcome<Binding>>,
) -> Outcome<Invocation> {
    let kernel: Rc<Kernel> = call.arg(first)?;
    let params = &kernel.signature().params;
    let mut bindings = BTreeMap::new();
    for (name, given) in call.optional::<Map>(first + 1)?.unwrap_or_default() {
        let Some(param) = params.iter().find(|param| param.name == name) else {
            return mistake(
                format!("`{}` has no parameter `{name}`", kernel.signature().name),
                diagnose::choices(&name, params.iter().map(|param| param.name.as_str())),
            );
        };
        bindings.insert(param.name.clone(), special(&given).unwrap_or_else(|| binding(call, param, given.flatten()))?);
    }
    let given = call.options(first + 2, &["grid", "shared_bytes", "cooperative", "globals"])?;
    let options = LaunchOptions {
        grid: given.get("grid")?,
        shared_bytes: given.get("shared_bytes")?.unwrap_or(0),
        cooperative: given.get("cooperative")?.unwrap_or(false),
        globals: given.entries("globals")?,
    };
    Ok(launched(call, Invocation { kernel, bindings, options, at: call.at() }))
}

fn launched(call: &Call, invocation: Invocation) -> Invocation {
    let launched = &mut call.host.progress.borrow_mut().launched;
    if !launched.iter().any(|kernel| Rc::ptr_eq(kernel, &invocation.kernel)) {
        launched.push(invocation.kernel.clone());
    }
    invocation
}

fn binding(call: &Call, param: &Param, given: Dynamic) -> Outcome<Binding> {
    let is_scalar = param.role == Role::Scalar;
    let typed = given.read_lock::<Lane>().map(|lane| lane.operand.ty());
    Ok(match () {
        () if given.is::<Tensor>() => Binding::Data(given.cast()),
        () if given.is_array() => Binding::Data(call.tensor(param.ty, &given.cast::<rhai::Array>())?),
        () if given.is_string() && !is_scalar => Binding::Named(given.to_string()),
        () if is_scalar && typed.is_none_or(|ty| ty == param.ty) => Binding::Data(call.tensor(param.ty, &[given])?),
        () if given.is::<ScriptHandle>() => {
            return mistake("a resident buffer cannot be part of a `launch`", "use `r.dispatch(kernel, #{ … })`");
        }
        () => {
            return mistake(
                format!("{param} cannot take {}", describe(&given)),
                if is_scalar { "give it a plain number" } else { "give it a tensor" },
            );
        }
    })
}

fn check(call: &Call) -> Outcome {
    let launches: Launches = call.arg(0)?;
    let options =
        call.options(1, &["ulp", "abs", "rel", "expect", "oracle", "ranges", "paths", "sample", "unordered", "shape"])?;
    let mut run = launches.run()?;
    if options.get::<Dynamic>("shape")?.is_some_and(|given| given.is_map()) {
        options
            .entries::<Vec<usize>>("shape")?
            .iter()
            .try_for_each(|(name, shape)| run.set_shape(Some(name), shape))?;
    } else if let Some(shape) = options.get::<Vec<usize>>("shape")? {
        run.set_shape(None, &shape)?;
    }
    let expected = |(name, given): (String, Dynamic)| match Vec::<Dynamic>::from_script(&given) {
        Some(items) => Ok((call.tensor(run.writable_type(&name, "expect")?, &items)?, name)),
        None => call.convert(&given, || format!("`{name}` in `expect`")).map(|tensor| (tensor, name)),
    };
    let oracle = |given: Dynamic| match Launches::from_script(&given) {
        Some(launches) => launches.run().map(Oracle::Run),
        None => call.convert(&given, || "the option `oracle`".into()).map(Oracle::Kernel),
    };
    let expectations = Expectations {
        tolerance: assertions::tolerance(&options)?.unwrap_or(Tolerance::Ulp(launches.ulp)),
        expect: options
            .entries("expect")?
            .into_iter()
            .map(|entry| expected(entry).map(|(tensor, name)| (name, tensor)))
            .collect::<Outcome<_>>()?,
        oracle: options.get("oracle")?.map(oracle).transpose()?,
        ranges: options.entries("ranges")?,
        unordered: options.get("unordered")?.unwrap_or_default(),
        paths: options.get::<Vec<Path>>("paths")?,
        sample: options.get("sample")?,
    };
    if expectations.sample == Some(0)
        || expectations.paths.as_ref().is_some_and(Vec::is_empty)
        || expectations.ranges.iter().any(|(_, ranges)| ranges.is_empty())
    {
        return mistake(
            "an empty `sample`, `paths` or `ranges` would check nothing",
            "give it something, or leave the option out",
        );
    }
    by_name(call.host.bench.borrow_mut().check_watched(run, expectations, &call.at())?)
}

/// `out[i] = op(a[i], b[i], …)` under `i < len`.
fn elementwise(call: &Call) -> Outcome {
    let (tensors, options): (Vec<Tensor>, _) = (call.arg(1)?, call.options(2, &["ftz", "workgroup"])?);
    let Some(len) = tensors
        .first()
        .map(Tensor::len)
        .filter(|&len| tensors.len() <= 26 && tensors.iter().all(|tensor| tensor.len() == len))
    else {
        return mistake(
            format!(
                "`elementwise` takes 1 to 26 tensors of one length, not of {:?}",
                tensors.iter().map(Tensor::len).collect::<Vec<_>>()
            ),
            "make them equally long",
        );
    };
    let (at, name) = (call.at(), String::from_script(&call.args[0]));
    let workgroup = [options.get("workgroup")?.unwrap_or(DEFAULT_WORKGROUP[0]), 1, 1];
    let builder = Builder::new(
        name.as_deref().unwrap_or("elementwise"),
        workgroup,
        options.get("ftz")?.unwrap_or(false),
        at.clone(),
    );
    let inputs: BTreeMap<String, Tensor> = ('a'..='z').map(String::from).zip(tensors).collect();
    let (builder, ()) = call.record(builder, false, || {
        let index = call.emit(Expr::Position(Position::Gid, 0))?;
        let element = |name: &str, role, ty| -> Outcome<Element> {
            let param =
                call.recording()?.builder.declare(Param { name: name.into(), role, ty, len, at: at.clone() })?;
            Ok(Element { memory: Memory::Buffer(param), index })
        };
        let condition = call.emit(Expr::Op(
            Op::Lt,
            vec![index, Operand::Const(Scalar::new(Type::U32, crate::data::Number::Int(len as i128))?)],
        ))?;
        call.recording()?.builder.open(Vec::new())?;
        let operands = inputs
            .iter()
            .map(|(name, tensor)| call.emit(Expr::Load(element(name, Role::Input, tensor.ty())?)))
            .collect::<Outcome<Vec<_>>>()?;
        let result = apply(call, name.as_deref(), operands)?;
        call.act(Action::Store(element("out", Role::Output, result.ty())?, result)).map(drop)?;
        let then = call.recording()?.builder.close();
        call.act(Action::If { condition, then, otherwise: Vec::new() }).map(drop)
    })?;
    let program = builder.finish()?;
    let ulp = documented_bound(&program);
    let bindings = inputs.into_iter().map(|(name, tensor)| (name, Binding::Data(tensor))).collect();
    Launches::single(
        launched(
            call,
            Invocation {
                kernel: Rc::new(Kernel::new(Code::Scripted(program))),
                bindings,
                options: LaunchOptions::default(),
                at,
            },
        ),
        ulp,
    )
}

fn apply(call: &Call, name: Option<&str>, operands: Vec<Operand>) -> Outcome<Operand> {
    match (name, &operands[..]) {
        (Some("select"), &[condition, then, otherwise]) => call.emit(Expr::Select([condition, then, otherwise])),
        (Some(name), _) => match Op::named(name, operands.len()) {
            Some(op) => call.emit(Expr::Op(op, operands)),
            None => mistake(
                format!("there is no operation `{name}` of {} operands", operands.len()),
                diagnose::choices(name, Op::ALL.iter().map(|op| op.name())),
            ),
        },
        (None, _) => {
            let lanes = operands
                .into_iter()
                .map(|operand| call.lane(operand).map(Dynamic::from))
                .collect::<Outcome<Vec<_>>>()?;
            match call.invoke(&call.arg::<FnPtr>(0)?, lanes)? {
                result if result.is::<Lane>() => call.operand(&result, Type::Bool),
                other => mistake(
                    format!("the closure gives {}, not a typed value", describe(&other)),
                    "end it with the result, as in `|a, b| a + b`",
                ),
            }
        }
    }
}

/// The bound of the operation whose result is stored, if no earlier error can grow in it.
fn documented_bound(program: &Program) -> u64 {
    let (mut approximate, mut stored) = (Vec::new(), None);
    program.walk(|stmt| match &stmt.action {
        Action::Let(value, Expr::Op(op, _)) if op.bound(value.ty) > 0 => {
            approximate.push((Operand::Value(*value), op.bound(value.ty)))
        }
        Action::Store(_, source) => stored = Some(*source),
        _ => {}
    });
    match approximate[..] {
        [(result, bound)] if Some(result) == stored => bound,
        _ => 0,
    }
}
