//! Describing runs, and checking them.

use super::{
    foreign::Buffers,
    kernels::DEFAULT_WORKGROUP,
    launches::{Launches, Planned, launched, plan},
    tolerance,
};
use crate::{
    check::{Binding, Case, Code, Expectations, Invocation, Kernel, LaunchOptions, Oracle, Path, Run},
    data::{Number, Scalar, Tensor, Tolerance, Type},
    finding::Waiver,
    ir::{Action, Builder, Element, Expr, Memory, Op, Operand, Param, Position, Program, Role},
    script::{
        call::{Api, Call, Options, Outcome, Stop, mistake, value},
        convert::{FromScript, describe},
        diagnose,
        recording::Lane,
    },
};
use rhai::{Dynamic, FnPtr, Map};
use std::{collections::BTreeMap, rc::Rc};

const CHECK_OPTIONS: [&str; 13] = [
    "allow",
    "ulp",
    "abs",
    "rel",
    "tolerance",
    "expect",
    "oracle",
    "ranges",
    "paths",
    "sample",
    "unordered",
    "scratch",
    "shape",
];

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Describes a run, with a value for each parameter but declared outputs. Options: `grid` (workgroups, a number or \
         `[x, y, z]`; by default enough for the longest writable buffer), `workgroup` (for a CUDA or PTX kernel), \
         `shared_bytes`, `cooperative`, `cluster` (workgroups), `dependent` (it may start before the step before it has \
         ended), and `globals` (tensors for a CUDA or PTX file's variables, by name).",
    );
    api.function("launch(kernel, #{ name: value }?, options?) -> Launch", |call| {
        Launches::single(plan(call, 0, &Buffers::Unknown)?, None)
    });
    api.about(
        "A ready launch whose `out[i]` is `op` of lane `i` of each tensor. `op` is an operation's name, or a closure \
         such as `|a, b| a * b + 1`. Options: `ftz`, `workgroup`.",
    );
    api.function("elementwise(op, [tensors], options?) -> Launch", elementwise);
    api.about(
        "Launches that run in turn over buffers that stay on the device. A buffer left unbound is the earlier step's \
         of that name; binding a string gives it another name.",
    );
    api.function("sequence([launches]) -> Launch", |call| {
        let steps: Rc<[Planned]> =
            call.arg::<Vec<Launches>>(0)?.iter().flat_map(|it| it.steps.iter().cloned()).collect();
        if steps.is_empty() {
            return mistake("this sequence has no step", "give it at least one launch");
        }
        value(Launches { steps, is_sequence: true, approximate: None })
    });
    api.about(
        "Runs every chosen path, and the reference for a scripted kernel, compares their outputs with each other and with what \
         is expected, and gives the outputs by name. Options: `expect` (tensors by name; floats are rounded to the buffer's type); `oracle` (a scripted \
         kernel or a launch); `ulp`, or `abs` (a number, or a tensor with a bound for each lane) and `rel` (by default exact, or \
         the bound of an `elementwise` operation); `tolerance` (a map of those or \"torch\", by name); `ranges` \
         (`[[byte_offset, byte_len]]` by name); `unordered` (names of buffers whose order does not matter, or arrays of names \
         that are sorted together, as rows); `scratch` (names of buffers that are not compared); `paths`; `sample` (how many \
         workgroups the CPU computes); `shape` (`[rows, columns]`, or such shapes by name, for reports on a flat buffer); \
         `allow` (findings to waive, each as `#{ kind: \"race\", at: \"file.cu:436\", why: \"…\" }`).",
    );
    api.function("check(run, options?) -> Map", check);
    api.about("One path's outputs by name, not compared with anything.");
    api.function("dispatch(run, path) -> Map", |call| {
        dispatch(call, call.arg(1)?, &Expectations::within(Tolerance::EXACT))
    });
    api.about(
        "Runs on the emulator under the sanitizer, and gives the outputs by name. It compares nothing, and counts as a check. \
         The options `ranges` and `scratch`, as those of `check`, say what need not be written, and `allow` waives findings.",
    );
    api.function("sanitize(run, options?) -> Map", |call| {
        let options = call.options(1, &["ranges", "scratch", "allow"])?;
        let (ranges, scratch) = (options.entries("ranges")?, options.get("scratch")?.unwrap_or_default());
        let written =
            Expectations { ranges, scratch, allow: waivers(call, &options)?, ..Expectations::within(Tolerance::EXACT) };
        let (run, mut outputs) = (call.arg::<Launches>(0)?.run(call)?, None);
        let paths = call.check_context().sanitized_paths(&run)?;
        for path in paths {
            match dispatch(call, path, &written) {
                Err(Stop::Ours(failure)) if failure.is_lacking && outputs.is_some() => {}
                given => _ = outputs.get_or_insert(given?),
            }
        }
        call.check_context().tally.verdicts += 1;
        Ok(outputs.unwrap_or_default())
    });
}

fn dispatch(call: &Call, path: Path, written: &Expectations) -> Outcome {
    let launches: Launches = call.arg(0)?;
    let mut invocations = launches.invocations(call)?;
    // A script uses the reference's outputs as an oracle, so a probe must not change them.
    if path != Path::Reference {
        invocations = invocations.into_iter().map(|launch| call.host.checker.borrow().intercepted(launch)).collect();
    }
    let run = Run::new(&invocations, launches.is_sequence)?;
    let outcome = call.checker().dispatch(&run, path, written, &call.at());
    if let (Err(failure), Some(interceptor)) = (&outcome, &call.checker().probing.interceptor) {
        let expectations = Expectations { paths: Some(vec![path]), ..written.clone() };
        interceptor
            .dispatch_failed(Case { invocations, is_sequence: run.is_sequence, expectations, at: call.at() }, failure);
    }
    by_name(outcome?, run.aliases())
}

fn waivers(call: &Call, options: &Options) -> Outcome<Vec<Waiver>> {
    let waiver = |given: Map| {
        let given = call.known_options(given, &Waiver::KEYS)?;
        let [kind, at, why] = Waiver::KEYS.map(|key| given.get(key));
        Ok(Waiver::new([kind?, at?, why?])?)
    };
    options.get::<Vec<Map>>("allow")?.into_iter().flatten().map(waiver).collect()
}

fn by_name(outputs: Vec<(String, Tensor)>, aliases: Vec<(String, String)>) -> Outcome {
    let mut map: Map = outputs.into_iter().map(|(name, tensor)| (name.into(), Dynamic::from(tensor))).collect();
    for (alias, name) in aliases {
        let tensor = map.get(name.as_str()).cloned();
        map.extend(tensor.map(|tensor| (alias.into(), tensor)));
    }
    value(map)
}

fn check(call: &Call) -> Outcome {
    let launches: Launches = call.arg(0)?;
    let options = call.options(1, &CHECK_OPTIONS)?;
    let mut run = launches.run(call)?;
    if options.get::<Dynamic>("shape")?.is_some_and(|given| given.is_map()) {
        for (name, shape) in options.entries("shape")? {
            run.set_shape(Some(&name), &shape)?;
        }
    } else if let Some(shape) = options.get("shape")? {
        run.set_shape(None, &shape)?;
    }
    let expected = |(name, given): (String, Dynamic)| -> Outcome<_> {
        let tensor = match given.is_array() || Number::from_script(&given).is_some() {
            true => call.tensor_like(run.writable_layout(&name, "expect")?.0, &given)?,
            false => call.convert(&given, || format!("`{name}` in `expect`"))?,
        };
        Ok((name, tensor))
    };
    let oracle = |given: Dynamic| match Launches::from_script(&given) {
        Some(launches) => launches.run(call).map(Oracle::Run),
        None => call.convert(&given, || "the option `oracle`".into()).map(Oracle::Kernel),
    };
    let expect: Vec<_> = options.entries("expect")?.into_iter().map(expected).collect::<Outcome<_>>()?;
    let (tolerance, bounds) = tolerance::of_check(call, &options, &run, &expect)?;
    let group = |given: Dynamic| {
        String::from_script(&given)
            .map_or_else(|| call.convert(&given, || "a group in `unordered`".into()), |name| Ok(vec![name]))
    };
    let within = tolerance.map_or_else(|| Expectations::within_bound(launches.approximate), Expectations::within);
    let expectations = Expectations {
        bounds,
        expect,
        oracle: options.get("oracle")?.map(oracle).transpose()?,
        ranges: options.entries("ranges")?,
        unordered: options
            .get::<Vec<Dynamic>>("unordered")?
            .into_iter()
            .flatten()
            .map(group)
            .collect::<Outcome<_>>()?,
        scratch: options.get("scratch")?.unwrap_or_default(),
        paths: options.get::<Vec<Path>>("paths")?,
        sample: options.get("sample")?,
        allow: waivers(call, &options)?,
        ..within
    };
    if expectations.sample == Some(0)
        || expectations.paths.as_ref().is_some_and(Vec::is_empty)
        || expectations.ranges.iter().any(|(_, ranges)| ranges.is_empty())
    {
        let fix = "give it something, or leave the option out";
        return mistake("an empty `sample`, `paths` or `ranges` would check nothing", fix);
    }
    for name in &expectations.scratch {
        let buffer = run.first_name(name, "scratch")?;
        if expectations.expect.iter().any(|(name, _)| run.first_name(name, "expect").is_ok_and(|it| it == buffer)) {
            return mistake(
                format!("`{name}` is `scratch`, so what `expect` gives would not be compared"),
                "leave it out of one",
            );
        }
    }
    let aliases = run.aliases();
    by_name(call.checker().check_intercepted(run, expectations, &call.at())?, aliases)
}

/// `out[i] = op(a[i], b[i], …)` under `i < len`.
fn elementwise(call: &Call) -> Outcome {
    let (tensors, options): (Vec<Tensor>, _) = (call.arg(1)?, call.options(2, &["ftz", "workgroup"])?);
    let lens = Vec::from_iter(tensors.iter().map(Tensor::len));
    if !(1..=26).contains(&lens.len()) || lens.iter().any(|&len| len != lens[0]) {
        let message = format!("`elementwise` takes 1 to 26 tensors of one length, not of {lens:?}");
        return mistake(message, "make them equally long");
    }
    let (len, at, name) = (lens[0], call.at(), String::from_script(&call.args[0]));
    let shape = tensors.iter().find_map(|tensor| tensor.shape().unless_flat());
    if let Some((first, other)) =
        shape.as_ref().and_then(|it| Some((it, tensors.iter().find(|t| !t.shape().fits(it))?)))
    {
        let message = format!("`elementwise` cannot join the shapes {first} and {}", other.shape());
        return mistake(message, "give them one shape, with `t.permute(axes)` or `t.reshape(shape)`");
    }
    let workgroup = [options.get("workgroup")?.unwrap_or(DEFAULT_WORKGROUP[0]), 1, 1];
    let (ftz, declares_only) = (options.get("ftz")?.unwrap_or(false), false);
    let builder = Builder::new(name.as_deref().unwrap_or("elementwise"), workgroup, ftz, at.clone());
    let inputs: BTreeMap<String, Tensor> = ('a'..='z').map(String::from).zip(tensors).collect();
    let (builder, ()) = call.record(builder, declares_only, || {
        let index = call.emit(Expr::Position(Position::Gid, 0))?;
        let element = |name: &str, role, ty| -> Outcome<Element> {
            let param = call.recording()?.builder.declare(Param {
                name: name.into(),
                role,
                ty,
                len,
                shape: shape.clone(),
                at: at.clone(),
            })?;
            Ok(Element { memory: Memory::Buffer(param), index })
        };
        let bound = Operand::Const(Scalar::new(Type::U32, Number::Int(len as i128))?);
        let condition = call.emit(Expr::Op(Op::Lt, vec![index, bound]))?;
        call.recording()?.builder.open(Vec::new())?;
        let load = |(name, tensor): (&String, &Tensor)| call.emit(Expr::Load(element(name, Role::Input, tensor.ty())?));
        let operands = inputs.iter().map(load).collect::<Outcome<_>>()?;
        let result = apply(call, name.as_deref(), operands)?;
        call.act(Action::Store(element("out", Role::Output, result.ty())?, result)).map(drop)?;
        let then = call.recording()?.builder.close();
        call.act(Action::If { condition, then, otherwise: Vec::new() }).map(drop)
    })?;
    let program = builder.finish()?;
    let approximate = stored_approximation(&program);
    let bindings = inputs.into_iter().map(|(name, tensor)| (name, Binding::Data(tensor))).collect();
    let (kernel, options) = (Rc::new(Kernel::new(Code::Scripted(program))), LaunchOptions::default());
    Launches::single(launched(call, Invocation { kernel, bindings, options, at }), approximate)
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
            let lane = |operand| value(call.lane(operand)?);
            let lanes = operands.into_iter().map(lane).collect::<Outcome<Vec<_>>>()?;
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

/// The approximate operation whose result is stored, if no earlier error can grow in it.
fn stored_approximation(program: &Program) -> Option<(Op, Type)> {
    let (mut approximate, mut stored) = (Vec::new(), None);
    program.walk(|stmt| match &stmt.action {
        Action::Let(value, Expr::Op(op, _)) if op.bound(value.ty) > 0 => {
            approximate.push((Operand::Value(*value), *op))
        }
        Action::Store(_, source) => stored = Some(*source),
        _ => {}
    });
    match approximate[..] {
        [(result, op)] if Some(result) == stored => Some((op, result.ty())),
        _ => None,
    }
}
