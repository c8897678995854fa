//! A back end's own program, which only it can run.

use super::{Code, Kernel};
use crate::{
    backend::{
        BackendError,
        protocol::{self, Reply, Request},
    },
    base::Location,
    check::{Binding, CheckContext, Checked, Failure},
    data::Type,
    ir::{Param, Role, Signature},
};
use std::{collections::BTreeMap, path::PathBuf, rc::Rc};

#[derive(Clone)]
pub struct BackendKernel {
    pub program: protocol::Program,
    /// That of a serialized one.
    pub file: Option<PathBuf>,
    pub signature: Signature,
    /// The buffers that take their length from the launch.
    open: Vec<String>,
}

impl BackendKernel {
    /// Asks the back end for the program's parameters.
    pub fn describe(
        name: &str,
        (program, file): (protocol::Program, Option<PathBuf>),
        at: Location,
        context: &mut CheckContext,
    ) -> Checked<Self> {
        let Some(backend) = context.backend()? else {
            let fix = "run with `--backend PROGRAM`, or set `backend` in vyre-script.toml";
            return Err(Failure::mistake(format!("`{name}` is a back end's own program, and none is chosen"), fix));
        };
        let who = format!("`{}`", backend.name);
        let signature = |reply| if let Reply::Signature(it) = reply { Some(it) } else { None };
        let described = context.ask_backend(&Request::Describe { program: program.clone() }, signature);
        let protocol::Signature { workgroup, params } = described.map_err(|error| match error {
            BackendError::Failed(why) => {
                Failure::mistake(format!("{who} cannot load `{name}`: {why}"), "give a program that this back end has")
            }
            other => context.backend_failure(&who, &other),
        })?;
        let open = params
            .iter()
            .filter(|it| it.len.is_none() && it.role != protocol::Role::Scalar)
            .map(|it| it.name.clone())
            .collect();
        let param = |protocol::Param { name, role, ty, len, .. }| {
            let role = match role {
                protocol::Role::Input => Role::Input,
                protocol::Role::Output => Role::Output,
                protocol::Role::Inout => Role::Inout,
                protocol::Role::Scalar => Role::Scalar,
            };
            let known = Type::ALL.iter().find(|it| it.to_string() == ty).ok_or(format!("there is no type `{ty}`"))?;
            Ok(Param { name, role, ty: *known, len: len.unwrap_or(1), shape: None, at: at.clone() })
        };
        let signature = params.into_iter().map(param).collect::<Result<_, String>>().and_then(|params| {
            let signature = Signature { name: name.into(), workgroup, params, at: at.clone() };
            signature.validate().map(|()| signature).map_err(|finding| finding.headline())
        });
        let signature = signature.map_err(|why| context.backend_failure(&who, &BackendError::Protocol(why)))?;
        Ok(Self { program, file, signature, open })
    }
}

impl Kernel {
    /// The kernel for a launch with these values, which may give some buffers their lengths.
    pub fn sized_for(self: Rc<Self>, bindings: &BTreeMap<String, Binding>) -> Checked<Rc<Self>> {
        let Code::Backend(original) = &self.code else { return Ok(self) };
        let mut sized = original.clone();
        for param in sized.signature.params.iter_mut().filter(|param| original.open.contains(&param.name)) {
            let Some(Binding::Data(tensor)) = bindings.get(&param.name) else {
                let message = format!("the program leaves the length of `{}` to its launch", param.name);
                return Err(Failure::mistake(message, "give it a tensor"));
            };
            param.len = tensor.len();
        }
        Ok(Rc::new(Self::new(Code::Backend(sized))))
    }

    pub(super) fn only_on_backend(&self) -> Failure {
        let message = format!("`{}` is a back end's own program, which only its paths can run", self.signature().name);
        Failure::mistake(message, "launch it with `check`, or `dispatch` it on one of those paths")
    }
}
