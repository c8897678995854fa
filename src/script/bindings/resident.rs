//! `resident()`, and what can be done with it.

use super::{
    foreign::Buffers,
    launches::{Launches, plan},
};
use crate::{
    check::{Handle, Resident},
    data::{Extents, Tensor},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::{FromScript, from_script},
    },
};
use rhai::{Dynamic, INT};
use std::{
    cell::RefCell,
    ops::Range,
    rc::{Rc, Weak},
};

pub(super) type Session = Rc<RefCell<Resident>>;

#[derive(Clone)]
pub(super) struct ScriptHandle {
    handle: Handle,
    session: Weak<RefCell<Resident>>,
}

from_script! {
    Session, "what `resident()` gave";
    ScriptHandle, "a handle from `allocate` or `upload`";
}

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Gives an owner of device buffers. Its launches run on the emulator, and then on the GPU if there is one.",
    );
    api.function("resident() -> Resident", |call| {
        if call.host.is_loading.get() {
            return mistake("resident buffers would be shared between tests", "call `resident()` inside the test");
        }
        value(Rc::new(RefCell::new(Resident::new(&mut call.check_context())?)))
    });
    api.about("A handle to a new buffer, which is undefined until it is written.");
    api.method::<Session>("allocate(resident, TYPE, len) -> Handle", |call| {
        value(allocate(call, call.arg(1)?, call.arg::<Extents>(2)?.lanes())?)
    });
    api.about("Copies a tensor to a new buffer, or into the handle's, and gives the handle.");
    api.method::<Session>("upload(resident, handle?, tensor, byte_offset?) -> Handle", |call| {
        let (target, tensor): (_, Tensor) = match call.args.len() {
            2 => call.arg::<Tensor>(1).and_then(|tensor| Ok((allocate(call, tensor.ty(), tensor.len())?, tensor)))?,
            _ => (call.arg(1)?, call.arg(2)?),
        };
        let (handle, offset) = (own_handle(call, &target)?, call.optional(3)?.unwrap_or(0));
        session(call)?.borrow_mut().upload(handle, offset, &tensor, &mut call.check_context())?;
        value(target)
    });
    api.about("Launches a kernel, with a handle for each of its buffers. The options are those of `launch`.");
    api.method::<Session>("dispatch(resident, kernel, #{ name: handle }, options?)", |call| {
        let resident = |given: &Dynamic| match ScriptHandle::from_script(given) {
            None if given.is_string() => {
                Some(mistake("a resident launch binds handles, not names", "give what `allocate` or `upload` gave"))
            }
            handle => handle.map(|handle| own_handle(call, &handle)),
        };
        let launch = Launches {
            steps: [plan(call, 1, &Buffers::Resident(&resident))?].into(),
            is_sequence: false,
            approximate: None,
        };
        for invocation in launch.invocations(call)? {
            let invocation = call.host.checker.borrow().intercepted(invocation);
            session(call)?.borrow_mut().dispatch(&invocation, &mut call.check_context())?;
        }
        Ok(Dynamic::UNIT)
    });
    api.about("The buffer as a tensor, or an array with a tensor for each range.");
    api.method::<Session>("read(resident, handle, [[byte_offset, byte_len]]?) -> ?", |call| {
        let (handle, ranges) = (own_handle(call, &call.arg(1)?)?, call.optional::<Vec<Range<usize>>>(2)?);
        let whole = 0..handle.len * handle.ty.size();
        let wanted = ranges.as_deref().unwrap_or(std::slice::from_ref(&whole));
        let tensors = session(call)?.borrow_mut().read(handle, wanted, &mut call.check_context())?;
        let mut tensors = tensors.into_iter().map(Dynamic::from);
        Ok(if ranges.is_some() { tensors.collect() } else { tensors.next().unwrap_or_default() })
    });
    api.about("Releases the buffer. Any later use of the handle is an error.");
    api.method::<Session>("free(resident, handle)", |call| {
        value(session(call)?.borrow_mut().free(own_handle(call, &call.arg(1)?)?, &mut call.check_context())?)
    });
    api.about("The number of elements in a resident buffer.");
    api.method::<ScriptHandle>("len(handle) -> int", |call| value(call.arg::<ScriptHandle>(0)?.handle.len as INT));
}

fn session(call: &Call) -> Outcome<Session> {
    call.arg(0)
}

fn allocate(call: &Call, ty: crate::data::Type, len: usize) -> Outcome<ScriptHandle> {
    let session = session(call)?;
    let handle = session.borrow_mut().allocate(ty, len, &mut call.check_context())?;
    Ok(ScriptHandle { handle, session: Rc::downgrade(&session) })
}

fn own_handle(call: &Call, handle: &ScriptHandle) -> Outcome<Handle> {
    if !handle.session.ptr_eq(&Rc::downgrade(&session(call)?)) {
        return mistake("this handle belongs to another `resident()`", "use it with the one that made it");
    }
    Ok(handle.handle)
}
