//! Embeds libtorch's folder in the binary, so that it starts without `LD_LIBRARY_PATH`.

use std::{env, path::Path};

fn main() {
    // `include_dir!` does not tell cargo which files it read.
    println!("cargo::rerun-if-changed=assets/demo");
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if let (Some(_), Some(libtorch)) = (env::var_os("CARGO_FEATURE_TORCH"), env::var_os("LIBTORCH")) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", Path::new(&libtorch).join("lib").display());
        if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
            // RUNPATH rather than RPATH, so that `LD_LIBRARY_PATH` can point at another copy.
            println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags");
        }
    }
}
