//! Writes aprender-gpu's kernels as PTX, into the folder that its one argument names. Needs no GPU.

use std::{error::Error, fs, path::PathBuf};
use trueno_gpu::kernels::{
    Activation, AttentionKernel, BiasActivationKernel, GemmKernel, Kernel, LayerNormKernel, LongRowSoftmaxKernel,
    QuantizeKernel, SoftmaxKernel,
};

const Q4K_SHAPES: [(u32, u32, u32); 5] =
    [(2560, 1, 2560), (1024, 1, 4096), (4096, 4096, 4096), (17, 1, 17), (256, 256, 256)];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: emit-aprender FOLDER")?);
    fs::create_dir_all(&folder)?;
    let write = |name: &str, ptx: String| fs::write(folder.join(format!("{name}.ptx")), ptx);

    write("softmax-32", SoftmaxKernel::new(32).emit_ptx())?;
    write("softmax-128", SoftmaxKernel::new(128).emit_ptx())?;
    write("softmax-long-128", LongRowSoftmaxKernel::new(128).emit_ptx())?;
    write("layernorm", LayerNormKernel::new(256).emit_ptx())?;
    write("gemm-naive", GemmKernel::naive(32, 32, 64).emit_ptx())?;
    write("gemm-tiled", GemmKernel::tiled(32, 32, 64, 32).emit_ptx())?;
    write("gemm-tiled-128", GemmKernel::tiled(32, 32, 128, 32).emit_ptx())?;
    write("gemm-tensor-core", GemmKernel::tensor_core(32, 32, 64).emit_ptx())?;
    for (name, activation) in [("none", Activation::None), ("relu", Activation::ReLU), ("gelu", Activation::GELU)] {
        write(&format!("bias-{name}"), BiasActivationKernel::new(1024, 64).with_activation(activation).emit_ptx())?;
    }
    write("attention-default-tiles", AttentionKernel::new(64, 64).emit_ptx())?;
    write("attention", AttentionKernel::new(64, 64).with_tiles(16, 64).emit_ptx())?;
    write("attention-causal", AttentionKernel::new(64, 64).with_tiles(16, 64).with_causal().emit_ptx())?;
    for (m, n, k) in Q4K_SHAPES.into_iter().chain([(32, 1, 64), (32, 32, 64)]) {
        write(&format!("q4k-{m}x{n}x{k}"), QuantizeKernel::new(m, n, k).emit_ptx())?;
    }
    write("q4k-ggml", QuantizeKernel::ggml(4, 8, 512).emit_ptx())?;
    Ok(())
}
