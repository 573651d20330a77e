//! Embeds the shared library that cargo built for a dependency.
//!
//! `cargo install` installs only executables, so the command carries its library. A build script
//! cannot name the file, whose name may hold a hash, and a nested build would compile every crate
//! twice. But rustc is told where the dependency's rlib is, and the library lies beside it.

use proc_macro::{Literal, TokenStream};
use std::{env, path::Path};

/// The bytes of the `cdylib` of a dependency that is also an `rlib`: `shared_library!(name)`.
#[proc_macro]
pub fn shared_library(name: TokenStream) -> TokenStream {
    let prefix = format!("{name}=");
    let rlib = env::args().find_map(|argument| {
        Some(
            argument
                .strip_prefix(&prefix)?
                .strip_suffix(".rlib")?
                .to_owned(),
        )
    });
    let expansion = match rlib {
        Some(stem) => {
            let path = env::current_dir()
                .unwrap_or_default()
                .join(Path::new(&stem).with_added_extension(env::consts::DLL_EXTENSION));
            format!(
                "include_bytes!({})",
                Literal::string(&path.to_string_lossy())
            )
        }
        // `cargo check`, rustdoc and editors build no libraries.
        None => "&[]".to_owned(),
    };
    expansion.parse().expect("both forms are Rust")
}
