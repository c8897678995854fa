//! A back end's paths. Its PTX runs on our engines, as a file's would. On its other paths it runs the launches itself.

use crate::{
    backend::{
        self, BackendError, Description, Route,
        protocol::{self, Argument, Bytes, Launch, Ptx, Read, Reply, Request},
    },
    base::{Limit, Source, similar_names},
    check::{
        CheckContext, Checked, Code, Failure, Foreign, Kernel, LaunchOptions, Layout, Path, Run, Unit, UnitSource,
        launch::{Pieces, RunBuffer, Selection, Step},
    },
    data::{Tensor, Type},
    device::POISON,
    finding::Kind,
    ir::{Param, Role, Signature},
    sanitize::Arg,
};
use itertools::Itertools;
use std::{rc::Rc, sync::Arc};

/// With no GPU, PTX is made for an H100.
const DEFAULT_ARCHITECTURE: u32 = 90;

impl CheckContext {
    /// `None` if the user has chosen no back end.
    pub fn backend(&mut self) -> Checked<Option<Arc<Description>>> {
        let Some(backend) = &self.backend else { return Ok(None) };
        let failure = |error: BackendError| error.finding(&format!("the back end {}", backend.program.display()));
        Ok(Some(backend.description(&mut self.deadline).map_err(failure)?))
    }

    /// Those of the back end's paths that this machine can run. If it can run none, that is a lack.
    pub fn backend_paths(&mut self) -> Checked<Vec<Path>> {
        let Some(backend) = self.backend()? else { return Ok(Vec::new()) };
        let mut paths = Path::of_backend(&backend);
        paths.retain(|path| path.require(&self.devices).is_ok());
        match paths.is_empty() {
            true => Err(self.note_lack(&format!("`{}`", backend.name), "a path that needs no GPU")),
            false => Ok(paths),
        }
    }

    /// Refuses a path that is neither ours nor the back end's.
    pub fn require_known(&mut self, path: Path) -> Checked<()> {
        if !path.is_backend() {
            return Ok(());
        }
        let theirs = self.backend()?.map(|it| Path::of_backend(&it)).unwrap_or_default();
        if theirs.contains(&path) {
            return Ok(());
        }
        let names = Vec::from_iter(Path::OWN.iter().chain(&theirs).map(Path::to_string));
        let fix = match similar_names(&path.to_string(), names.iter().map(String::as_str), 2).first() {
            Some(name) => format!("did you mean `{name}`?"),
            None if theirs.is_empty() => {
                format!("use one of: {}; a back end's paths need `--backend`", names.join(", "))
            }
            None => format!("use one of: {}", names.join(", ")),
        };
        Err(Failure::mistake(format!("there is no path `{path}`"), fix))
    }

    pub(in crate::check) fn ask_backend<T>(
        &mut self,
        request: &Request,
        expected: impl FnOnce(Reply) -> Option<T>,
    ) -> Result<T, BackendError> {
        let backend = self.backend.as_ref().ok_or(BackendError::NotStarted("none is chosen".into()))?;
        let mut printed = String::new();
        let answer = backend.ask(request, expected, &mut self.deadline, &mut printed);
        self.tally.print(&printed);
        answer
    }

    /// What a back end lacks is noted as well, so that the test cannot end as passed.
    pub(in crate::check) fn backend_failure(&mut self, who: &str, error: &BackendError) -> Failure {
        let (finding, is_lacking) = (error.finding(who), matches!(error, BackendError::Lacks(_)));
        if is_lacking {
            self.tally.lacking.get_or_insert(finding.to_string());
        }
        Failure { is_lacking, ..finding.into() }
    }

    pub(in crate::check) fn note_lack(&mut self, who: &str, what: &str) -> Failure {
        self.backend_failure(who, &BackendError::Lacks(what.into()))
    }

    fn failure_on(&mut self, path: Path, error: &BackendError) -> Failure {
        Failure { path: Some(path), ..self.backend_failure(&format!("`{path}`"), error) }
    }

    /// Whether the back end runs the launches on this path, and not only compiles them.
    pub(super) fn is_run_by_backend(&mut self, path: Path) -> Checked<bool> {
        let Path::Backend(_, route) = path else { return Ok(false) };
        self.require_known(path)?;
        path.require(&self.devices)?;
        Ok(route != Route::Ptx && self.backend()?.is_some_and(|it| it.routes.contains(&route)))
    }

    /// The PTX that the back end makes for the run's first step.
    pub fn backend_ptx(&mut self, run: &Run, path: Path) -> Checked<Arc<Source>> {
        self.require_known(path)?;
        Ok(Source::new(ptx_file_name(path), self.compile(&run.steps[0], path)?.text))
    }

    fn compile(&mut self, step: &Step, path: Path) -> Checked<Ptx> {
        let sm = self.devices.gpu().map_or(DEFAULT_ARCHITECTURE, |gpu| gpu.architecture);
        let ptx = |reply| if let Reply::Ptx(ptx) = reply { Some(ptx) } else { None };
        let answer = launch(step, &[]).and_then(|launch| self.ask_backend(&Request::Compile { launch, sm }, ptx));
        answer.map_err(|error| self.failure_on(path, &error))
    }
}

/// As findings show it.
pub(in crate::check) fn ptx_file_name(path: Path) -> String {
    let name = if let Path::Backend(name, _) = path { Path::Backend(name, Route::Ptx) } else { path };
    format!("{name}.ptx")
}

fn launch(step: &Step, earlier: &[Step]) -> Result<Launch, BackendError> {
    let program = match &step.kernel.code {
        Code::Scripted(program) => protocol::Program::Scripted(backend::encode(program)?),
        Code::Backend(own) => own.program.clone(),
        Code::Foreign(_) => return Err(BackendError::Lacks("kernels from CUDA, Triton and PTX files".into())),
    };
    let param = |(param, arg): (&Param, &Arg)| {
        let mut param = backend::encode_param(param);
        match arg {
            Arg::Value(bytes) => param.value = Some(Bytes(bytes.clone())),
            Arg::Buffer(buffer) => param.buffer = Some(*buffer),
        }
        // An output keeps what an earlier step has left in it.
        if param.role == protocol::Role::Output && earlier.iter().any(|it| it.args.contains(arg)) {
            param.role = protocol::Role::Inout;
        }
        param
    };
    let Signature { workgroup, params, .. } = step.kernel.signature();
    Ok(Launch {
        program,
        workgroup: *workgroup,
        grid: step.grid,
        params: params.iter().zip(&step.args).map(param).collect(),
    })
}

/// The same run of the back end's PTX. The data that it adds comes after the run's own buffers.
pub(super) fn compiled(run: &Run, path: Path, context: &mut CheckContext) -> Checked<Run> {
    let mut compiled = run.clone();
    for step in &mut compiled.steps {
        *step = compiled_step(step, path, context, |name, data, _| {
            compiled.buffers.push(RunBuffer::of_data(name.into(), data));
            Ok(compiled.buffers.len() - 1)
        })?;
    }
    Ok(compiled)
}

/// `add_buffer` makes one for data that the back end passes to its kernel, and gives its index.
pub(super) fn compiled_step(
    step: &Step,
    path: Path,
    context: &mut CheckContext,
    mut add_buffer: impl FnMut(&str, Tensor, &mut CheckContext) -> Checked<usize>,
) -> Checked<Step> {
    let Ptx { text, entry, args: given, cooperative, shared_bytes } = context.compile(step, path)?;
    let broken = |context: &mut CheckContext, what: String| context.failure_on(path, &BackendError::Protocol(what));
    let (original, mut params, mut args) = (step.kernel.signature(), Vec::new(), Vec::new());
    for argument in given {
        let (param, arg) = match argument {
            Argument::Param(index) => (original.params.get(index).cloned().zip(step.args.get(index).cloned()))
                .ok_or_else(|| broken(context, format!("the launch has no parameter {index}")))?,
            Argument::Data(Bytes(data)) => {
                let (name, len, at) = (format!("argument {}", params.len() + 1), data.len(), original.at.clone());
                let buffer = add_buffer(&name, Tensor::from_bytes(Type::U8, data)?, context)?;
                (Param { name, role: Role::Input, ty: Type::U8, len, shape: None, at }, Arg::Buffer(buffer))
            }
        };
        params.push(param);
        args.push(arg);
    }
    let source = UnitSource::Ptx(Source::new(ptx_file_name(path), text));
    let unit = Rc::new(Unit::new(source, entry, original.at.clone(), Default::default()));
    let layout = Rc::new(Layout::declared(&params, Vec::new(), Default::default()));
    let signature = Signature { params, ..original.clone() };
    let kernel = Rc::new(Kernel::new(Code::Foreign(Foreign { unit, signature, layout })));
    let options = LaunchOptions { cooperative, shared_bytes, ..step.options.clone() };
    let step = Step { kernel, args, options, ..step.clone() };
    // What would be a script's mistake with a PTX file is the back end's here.
    match step.validate().and_then(|()| step.kernel.entry_module(path, context).map(drop)) {
        Err(failure) if failure.kind() == Kind::Script => {
            let what = failure.findings[0].to_string().replace("the script", "the answer");
            Err(broken(context, format!("its PTX does not fit its answer: {what}")))
        }
        other => other.map(|()| step),
    }
}

pub(super) fn run_and_read(
    run: &Run,
    path: Path,
    selection: &Selection,
    context: &mut CheckContext,
) -> Checked<Vec<Pieces>> {
    let Path::Backend(_, route) = path else { return Err(Failure::internal("a path was taken for a back end's")) };
    if !Limit::Tensor.allows(run.buffers.iter().map(RunBuffer::bytes).sum::<usize>().saturating_mul(2)) {
        let message = format!("the buffers for `{path}` are past half of {}", Limit::Tensor.describe());
        return Err(Failure::mistake(message, Limit::Tensor.fix("use smaller buffers")));
    }
    let buffers = run.buffers.iter().map(|it| Bytes(it.fresh().bytes(0..it.bytes(), POISON))).collect();
    // The inputs are read back too, to see that they are as they were.
    let inputs = run.buffers.iter().enumerate().filter(|(_, it)| it.writer.is_none());
    let inputs = Vec::from_iter(inputs.filter_map(|(index, it)| Some((index, it.initial.as_ref()?))));
    let selected = selection.parts.iter().flat_map(|part| part.ranges.iter().map(|range| (part.buffer, range.clone())));
    let reads = inputs.iter().map(|&(buffer, data)| (buffer, 0..data.bytes().len())).chain(selected);
    let reads = reads.map(|(buffer, range)| Read { buffer, offset: range.start, bytes: range.len() });
    let outputs = |reply| if let Reply::Outputs(outputs) = reply { Some(outputs) } else { None };
    let launches = run.steps.iter().enumerate().map(|(index, step)| launch(step, &run.steps[..index]));
    let answer = launches.try_collect().and_then(|launches| {
        let request = Request::Run { path: route, buffers, launches, reads: reads.clone().collect() };
        let outputs = context.ask_backend(&request, outputs)?;
        let (given, asked) =
            (outputs.iter().map(|it| it.0.len()).collect_vec(), reads.map(|it| it.bytes).collect_vec());
        let misfit =
            || BackendError::Protocol(format!("its outputs have {given:?} bytes, and the reads ask for {asked:?}"));
        if given == asked { Ok(outputs) } else { Err(misfit()) }
    });
    let mut outputs = answer.map_err(|error| context.failure_on(path, &error))?.into_iter();
    if let Some(((buffer, _), _)) =
        inputs.iter().zip(outputs.by_ref()).find(|((_, before), after)| **before.bytes() != after.0)
    {
        let error = BackendError::Failed(format!("it has changed `{}`, which is an input", run.buffers[*buffer].name));
        return Err(context.failure_on(path, &error));
    }
    context.note_path(path);
    let mut take = |ty, count| outputs.by_ref().take(count).map(|bytes| Ok(Tensor::from_bytes(ty, bytes.0)?)).collect();
    selection.parts.iter().map(|part| take(run.buffers[part.buffer].ty, part.ranges.len())).collect()
}

impl Failure {
    /// If the sanitizer's findings are in a back end's PTX, says so.
    pub(in crate::check) fn on(mut self, path: Path, steps: &[Step]) -> Self {
        if path.is_backend() && self.path.is_none() && !self.kind().is_mistake() {
            for finding in self.findings.iter_mut().filter(|it| it.kind() != Kind::Mismatch) {
                finding.notes.push(format!("found on `{path}`, in the PTX that the back end has made"));
                finding.related.extend(steps.iter().map(|step| ("launched here".into(), step.at.clone())));
            }
            self.path = Some(path);
        }
        self
    }
}
