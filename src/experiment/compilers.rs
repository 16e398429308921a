//! Stand-ins for the compilers, which instrument any build and keep its warnings from stopping it.

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::Result;

use crate::collect::{is_installed, shim};

const COMPILERS: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];

/// Writes them into `folder`, and returns the build's `variables` changed to use them.
pub fn stand_in(folder: &Path, variables: &[(String, String)]) -> Result<Vec<(String, String)>> {
    fs::create_dir_all(folder)?;
    let path = env::var("PATH").unwrap_or_default();
    let (compile, link) =
        (shim::COMPILE_FLAGS.join(" "), shlex::try_join(shim::link_flags()?.iter().map(String::as_str))?);
    let write = |name: &str, compiler: &str| {
        // The real PATH, or a wrapper such as ccache would find this script again.
        let script = format!(
            "#!/bin/sh\nPATH={}\ncase \" $* \" in\n\
             *' --version '* | ' -v ' | *' -print-'* | *' -dump'*) exec {compiler} \"$@\" ;;\n\
             *' -c '* | *' -E '* | *' -S '* | *' -M '* | *' -MM '* | *crash-shim*) exec {compiler} \"$@\" {compile} -w ;;\n\
             *) exec {compiler} \"$@\" {compile} -w {link} ;;\nesac\n",
            shlex::try_quote(&path)?
        );
        fs::write(folder.join(name), script)?;
        anyhow::Ok(fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))?)
    };
    COMPILERS.into_iter().filter(|name| is_installed(name)).try_for_each(|name| write(name, name))?;
    let mut variables = variables.to_vec();
    for (name, compiler) in variables.iter_mut().filter(|(name, _)| name == "CC" || name == "CXX") {
        let own = format!("chosen-{name}");
        write(&own, compiler)?;
        *compiler = own;
    }
    // One build then reports every mutant that does not compile, and not only those of the first file.
    variables.extend([
        ("PATH".into(), format!("{}:{path}", folder.display())),
        ("MAKEFLAGS".into(), "-k".into()),
        ("LC_ALL".into(), "C".into()),
    ]);
    Ok(variables)
}
