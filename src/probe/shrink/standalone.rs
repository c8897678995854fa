//! A failing case as a CUDA program that needs only nvcc.

use super::search::Symptom;
use crate::{
    base::Source,
    check::{
        Binding, Case, CheckContext, Checked, Checker, Failure, Foreign, Holder, Invocation, POINTER_BYTES, Path,
        UnitSource,
    },
    codegen::{self, cuda::quoted},
    data::{Scalar, Tensor, Tolerance, Type},
    device::POISON,
    frontend::cuda::Compiler,
    ir::Role,
};
use itertools::Itertools;
use std::path::PathBuf;

const SUPPORT: &str = include_str!("../../../kernels/support/report.cuh");

pub(super) fn program(
    case: &Case,
    symptom: &Symptom,
    context: &mut CheckContext,
    path: &std::path::Path,
) -> Checked<String> {
    let [step] = &case.invocations[..] else {
        let message = "a stand-alone program is written for one launch, and this fault needs a sequence";
        return Err(Failure::mistake(message, "leave out `--cuda`"));
    };
    if symptom.backend_path().is_some() {
        return Err(Failure::mistake("a stand-alone program cannot show a back end's fault", "leave out `--cuda`"));
    }
    if !step.options.globals.is_empty() {
        return Err(Failure::mistake("a stand-alone program cannot set `globals`", "leave out `--cuda`"));
    }
    let (signature, run) = (step.kernel.signature(), case.run()?);
    if step.options.cluster.is_some() || run.has_descriptors() {
        let message = "a stand-alone program cannot have a `cluster`, a tensor map, a texture or a surface";
        return Err(Failure::mistake(message, "leave out `--cuda`"));
    }
    let is_in_ptx = symptom
        .mismatch
        .as_ref()
        .is_some_and(|found| matches!(found.path, Path::Emulator | Path::Direct | Path::Resident));
    let built = step.kernel.foreign().map(|foreign| foreign.unit.built(context)).transpose()?.flatten();
    let unit = step.kernel.foreign().map(|foreign| (&foreign.unit.source, &foreign.unit.name));
    let (code, kernel, flags) = match (step.kernel.program(), unit, built) {
        // A file that needs nvcc may have a `main` of its own, and host code that needs libraries.
        (_, Some((UnitSource::Cuda(file), name)), Some(built))
            if built.compiler == Compiler::Nvrtc && file.database.is_none() =>
        {
            (with_headers(&file.source, &built.files), format!("(const void*){name}"), file.flags.words())
        }
        (Some(program), ..) if !is_in_ptx => {
            let generated = codegen::cuda::generate(program);
            (
                generated.text,
                format!("(const void*){}", generated.entry),
                codegen::cuda::OPTIONS.iter().map(|flag| flag.to_string()).collect(),
            )
        }
        _ => {
            let linked = step.kernel.entry_module(Path::Emulator, context)?;
            (embedded(&linked.module.text(), &linked.entry), "load_kernel()".into(), Vec::new())
        }
    };

    let (mut main, arguments) = arguments(step, context)?;
    let dim = |[x, y, z]: [u32; 3]| format!("dim3({x}, {y}, {z})");
    let (launch, shared) = (
        if run.is_cooperative() { "cudaLaunchCooperativeKernel" } else { "cudaLaunchKernel" },
        step.options.shared_bytes,
    );
    main.push(format!("void* arguments[] = {{{}}};", arguments.into_iter().chain(["nullptr".into()]).join(", ")));
    main.push(format!("const void* kernel = {kernel};"));
    if shared > 48 << 10 {
        main.push(format!(
            "report::require(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {shared}));"
        ));
    }
    main.push(format!(
        "report::require({launch}(kernel, {}, {}, arguments, {shared}, 0));",
        dim(step.grid()),
        dim(signature.workgroup)
    ));
    main.push("report::require(cudaDeviceSynchronize());".into());
    let verdict = match wrong_lane(case, context)? {
        Some(lines) => {
            main.extend(lines);
            "It exits with 1 while the answer is wrong.".into()
        }
        None => format!(
            "The fault is a `{}` finding, which a GPU may not show: try it under compute-sanitizer.",
            symptom.kind
        ),
    };

    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let words = ["nvcc", "-arch=native"].map(String::from).into_iter().chain(flags).chain([name]);
    let command: Vec<String> =
        words
            .map(|word| {
                if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=.,/".contains(c)) {
                    word
                } else {
                    quoted(&word)
                }
            })
            .collect();
    let main: String = main.iter().map(|line| format!("    {line}\n")).collect();
    Ok(format!(
        "{}{} && ./a.out\n// {verdict}\n{SUPPORT}\n{code}\nint main() {{\n{main}}}\n",
        super::MARKS[1],
        command.join(" ")
    ))
}

/// The lines that make a variable `pN` for each parameter, and the address of each of the kernel's arguments.
fn arguments(step: &Invocation, context: &mut CheckContext) -> Checked<(Vec<String>, Vec<String>)> {
    let (params, mut lines, mut aliases) = (&step.kernel.signature().params, Vec::new(), Vec::new());
    for (index, param) in params.iter().enumerate() {
        let bytes = |first: &str, rest: u8| {
            format!("report::bytes({}, {}, {{{first}}}, {rest:#04x})", param.len, param.ty.size())
        };
        let value = match (param.role, step.bindings.get(&param.name)) {
            (Role::Scalar, Some(Binding::Data(data))) => bytes(&patterns(data), 0),
            (_, Some(Binding::Data(data))) => format!("report::upload({})", bytes(&patterns(data), 0)),
            (_, Some(Binding::Constant(_))) => {
                return Err(Failure::mistake("a stand-alone program cannot fill a `constant`", "leave out `--cuda`"));
            }
            (_, Some(Binding::Table)) => format!("report::upload({})", bytes("", 0)),
            (_, Some(Binding::Null)) => "nullptr".into(),
            (_, Some(Binding::Alias(name) | Binding::Named(name))) => {
                aliases
                    .extend(params.iter().position(|it| it.name == *name).map(|other| format!("p{index} = p{other};")));
                "nullptr".into()
            }
            (_, None | Some(Binding::Empty)) => format!("report::upload({})", bytes("", POISON)),
        };
        let ty = if param.role == Role::Scalar { "auto" } else { "void*" };
        lines.push(format!("{ty} p{index} = {value};  // {} {} {}", param.role, param.ty, quoted(&param.name)));
    }
    lines.extend(aliases);
    let address = |index: usize| {
        if params[index].role == Role::Scalar { format!("p{index}.data()") } else { format!("&p{index}") }
    };
    let Some(Foreign { layout, .. }) = step.kernel.foreign() else {
        return Ok((lines, (0..params.len()).map(address).collect()));
    };

    let sizes = step.kernel.entry_module(Path::Emulator, context)?.param_sizes();
    lines.extend(
        sizes.iter().enumerate().map(|(index, size)| format!("auto a{index} = report::bytes({size}, 1, {{}}, 0);")),
    );
    for (index, (param, field)) in params.iter().zip(&layout.fields).enumerate() {
        let (from, offset) = (address(index), field.offset);
        let size = match (param.role, param.ty) {
            (Role::Scalar, Type::Bool) => 1,
            (Role::Scalar, _) => param.bytes(),
            _ => POINTER_BYTES,
        };
        lines.extend(match field.holder {
            Holder::Argument(argument) => Some(format!("memcpy(a{argument}.data() + {offset}, {from}, {size});")),
            Holder::Table(table) => Some(format!(
                "report::require(cudaMemcpy((char*)p{table} + {offset}, {from}, {size}, cudaMemcpyHostToDevice));"
            )),
            Holder::Code => None,
        });
    }
    Ok((lines, (0..sizes.len()).map(|index| format!("a{index}.data()")).collect()))
}

/// The text, with each of the user's headers in the place of its first `#include`.
fn with_headers(source: &Source, files: &[PathBuf]) -> String {
    let all: Vec<_> =
        files.iter().filter_map(|path| Source::read(path).ok()).filter(|it| it.text != source.text).collect();
    let (mut pending, mut headers, mut text) = (vec![source.text.lines()], Vec::from_iter(&all), String::new());
    while let Some(lines) = pending.last_mut() {
        let Some(line) = lines.next() else {
            pending.pop();
            continue;
        };
        let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
        let name = directive.and_then(|directive| directive.strip_prefix("include")?.split(['"', '<', '>']).nth(1));
        let is_named =
            |header: &Source| name.is_some_and(|name| header.path.ends_with(name.trim_start_matches(['.', '/'])));
        if let Some(index) = headers.iter().position(|header| is_named(header)) {
            pending.push(headers.remove(index).text.lines());
        } else if !all.iter().any(|header| is_named(header)) && directive != Some("pragma once") {
            text.extend([line, "\n"]);
        }
    }
    text
}

fn embedded(ptx: &str, entry: &str) -> String {
    let line = |line: &str| {
        let is_plain = line.chars().all(|c| (c.is_ascii_graphic() || c == ' ' || c == '\t') && !"\"\\?".contains(c));
        if is_plain { format!("    \"{line}\\n\"\n") } else { format!("    {} \"\\n\"\n", quoted(line)) }
    };
    format!(
        "static const char PTX[] =\n{};\n\n// Needs CUDA 12.8 or later.\nstatic const void* load_kernel() {{\n    cudaLibrary_t library;\n    cudaKernel_t kernel;\n    \
         report::require(cudaLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0));\n    \
         report::require(cudaLibraryGetKernel(&kernel, library, {}));\n    return kernel;\n}}\n",
        ptx.lines().filter(|line| !line.is_empty()).map(line).collect::<String>(),
        quoted(entry)
    )
}

/// Without the zeros at the end.
fn patterns(data: &Tensor) -> String {
    let len = (0..data.len()).rfind(|&index| data.at(index).bits != 0).map_or(0, |last| last + 1);
    let all: Vec<String> = data.iter().take(len).map(|element| format!("{:#x}ull", element.bits)).collect();
    all.chunks(8).map(|line| line.join(", ")).join(",\n        ")
}

/// The lines that read back the first wrong lane, and judge it.
fn wrong_lane(case: &Case, context: &mut CheckContext) -> Checked<Option<Vec<String>>> {
    let mut trial = Checker::scratch(context, context.deadline.limit);
    let _ = case.check(&mut trial);
    let Some(mismatch) = trial.probing.first_mismatch else { return Ok(None) };
    let params = &case.invocations[0].kernel.signature().params;
    let index = params.iter().position(|param| param.name == mismatch.buffer);
    let Some(index) = index.filter(|_| !case.expectations.is_unordered(&mismatch.buffer)) else {
        let fix = "leave out `--cuda`";
        return Err(Failure::mistake(
            "a stand-alone program cannot judge a buffer that is renamed or `unordered`",
            fix,
        ));
    };
    let (want, lane) = (mismatch.want, mismatch.first_lane);
    let accepted: Vec<String> = accepted(want, mismatch.tolerance)
        .iter()
        .map(|(low, high)| format!("(got >= {low:#x}ull && got <= {high:#x}ull)"))
        .collect();
    Ok(Some(vec![
        format!("report::Bits got = report::element(p{index}, {}, {lane});", want.ty.size()),
        format!("bool is_right = {};", accepted.join(" || ")),
        format!(
            "std::printf(\"%s: %s[{lane}] is 0x%llx, and should be {} ({want}), {}\\n\", is_right ? \"right\" : \"WRONG\", {}, got);",
            want.hex(),
            mismatch.tolerance,
            quoted(&mismatch.buffer)
        ),
        "return is_right ? 0 : 1;".into(),
    ]))
}

/// The ranges of bit patterns that pass for `want`: one for each value of the top bit, at most.
fn accepted(want: Scalar, tolerance: Tolerance) -> Vec<(u64, u64)> {
    let (ty, top) = (want.ty, want.ty.mask() / 2 + 1);
    let passes = |bits| tolerance.accepts(Scalar::from_bits(ty, bits), want);
    // In each half the values rise or fall steadily, so what passes lies around one of these.
    let range = |first: u64| {
        let last = first + (top - 1);
        let inside = [first | want.bits & (top - 1), first, last].into_iter().find(|&bits| passes(bits))?;
        let edge = |end: u64| {
            let (mut good, mut bad) = (inside, end);
            while !passes(bad) && good.abs_diff(bad) > 1 {
                let middle = good.midpoint(bad);
                *(if passes(middle) { &mut good } else { &mut bad }) = middle;
            }
            if passes(bad) { bad } else { good }
        };
        Some((edge(first), edge(last)))
    };
    [0, top].into_iter().filter_map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_hold_exactly_what_the_tolerance_accepts() {
        for ty in [Type::F16, Type::I16, Type::U16] {
            for bits in [0, 1, 0x3c00, 0x7c00, 0x7e00, 0x7fff, 0x8000, 0x8002, 0xc500, 0xffff] {
                for tolerance in [Tolerance::EXACT, Tolerance::Ulp(3), Tolerance::Near { abs: 2.5, rel: 0.1 }] {
                    let (want, ranges) =
                        (Scalar::from_bits(ty, bits), accepted(Scalar::from_bits(ty, bits), tolerance));
                    for got in 0..=0xffff {
                        let is_inside = ranges.iter().any(|range| (range.0..=range.1).contains(&got));
                        assert_eq!(
                            is_inside,
                            tolerance.accepts(Scalar::from_bits(ty, got), want),
                            "{got:#x} for {want:?}"
                        );
                    }
                }
            }
        }
    }
}
