//! The last error, and the names of errors.

use super::{Pointer, Session};
use crate::standin::error::{Result, Status, require};

const UNKNOWN: &str = "unrecognized error code";

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaGetLastError" | "cudaPeekAtLastError" () => {
            let (is_kept, sticky, thread) = (s.call.name == "cudaPeekAtLastError", s.gpu.sticky_error, s.thread());
            thread.unread_launch_error = None;
            let last = if is_kept { thread.last_error } else { thread.last_error.take() };
            s.result = Some(sticky.or(last).map_or(0, |status| status as u64));
            Ok(())
        },
        "cudaGetErrorName" | "cudaGetErrorString" (number: u32) => {
            let row = row(number).filter(|[name, ..]| *name != "-");
            let text = row.map_or(UNKNOWN, |[name, _, text]| if s.call.name.ends_with("Name") { name } else { text });
            s.result = Some(s.text(text)?);
            Ok(())
        },
        "cuGetErrorName" | "cuGetErrorString" (number: u32, out: Pointer<u64>) => {
            let row = row(number).filter(|[_, name, _]| *name != "-");
            let text = row.map(|[_, name, text]| if s.call.name.ends_with("Name") { name } else { text });
            let address = text.map_or(Ok(0), |text| s.text(text))?;
            s.put(out, address)?;
            require(text.is_some(), Status::InvalidValue)
        },
    }
}

/// Its names in the runtime and in the driver, and its text.
fn row(number: u32) -> Option<[&'static str; 3]> {
    let start = format!("{number} ");
    let row = include_str!("errors.txt").lines().find_map(|line| line.strip_prefix(&start))?;
    itertools::Itertools::collect_array(row.splitn(3, ' '))
}
