//! The flags for an instrumented build, and the crash shim that they link in.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use crate::config;

const SOURCE: &str = include_str!("../../assets/crash_shim.c");

/// Without the last, GCC counts the lines after a crash as run. Clang accepts and ignores it.
pub const COMPILE_FLAGS: [&str; 4] = ["--coverage", "-O0", "-g", "-fnon-call-exceptions"];

pub fn link_flags() -> Result<[String; 2]> {
    let object = compiled("o", &["-c"])?.into_os_string().into_string();
    // As a linker option, which libtool passes on where it would warn of a foreign object.
    Ok(["--coverage".into(), format!("-Wl,{}", object.ok().context("the cache folder's name is not UTF-8")?)])
}

/// To preload into a program that was linked without the shim.
pub fn rescue_library() -> Result<PathBuf> {
    compiled("so", &["-shared", "-DRESCUE"])
}

/// Compiled once into the user's cache, under a name that changes with the source.
fn compiled(extension: &str, options: &[&str]) -> Result<PathBuf> {
    let folder = config::cache_folder()?;
    let path = folder.join(format!("crash-shim-{}.{extension}", &blake3::hash(SOURCE.as_bytes()).to_hex()[..12]));
    if !path.exists() {
        fs::create_dir_all(&folder)?;
        let scratch = tempfile::tempdir_in(&folder)?;
        fs::write(scratch.path().join("shim.c"), SOURCE)?;
        let compile = |compiler: &str| {
            Command::new(compiler)
                .current_dir(&scratch)
                .args(["-O1", "-fPIC", "shim.c", "-o", "shim"])
                .args(options)
                .output()
        };
        let output = compile("cc").or_else(|_| compile(&std::env::var("CC").unwrap_or_else(|_| "clang".into())));
        let output = output.context("the crash shim needs a C compiler; install cc, or set CC")?;
        ensure!(
            output.status.success(),
            "the crash shim did not compile: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        fs::rename(scratch.path().join("shim"), &path)?;
    }
    Ok(path)
}
