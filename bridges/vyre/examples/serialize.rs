//! Saves a vyre `Program` in a file, which a script can launch with `backend_file`.

use vyre_foundation::ir::{BufferDecl, DataType, Expr, Node, Program};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let buffers =
        vec![BufferDecl::read("x", 0, DataType::U32), BufferDecl::output("squares", 1, DataType::U32).with_count(8)];
    let x = || Expr::load("x", Expr::gid_x());
    let store = Node::store("squares", Expr::gid_x(), Expr::mul(x(), x()));
    let body = vec![Node::if_then(Expr::lt(Expr::gid_x(), Expr::buf_len("x")), vec![store])];
    let file = std::env::args_os().nth(1).ok_or("name the file to write")?;
    Ok(std::fs::write(file, Program::wrapped(buffers, [8, 1, 1], body).to_wire()?)?)
}
