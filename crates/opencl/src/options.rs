//! Turns a string of build options into clang's arguments. No shell sees them.

use std::ffi::OsString;

/// Options whose value may be the next word.
const TAKE_A_VALUE: [&str; 7] = [
    "-D", "-U", "-I", "-include", "-isystem", "-mllvm", "-Xclang",
];
/// Options that would make clang write something else, or somewhere else.
const REFUSED: [&str; 7] = ["-o", "-c", "-S", "-E", "-x", "-", "--"];

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    pub flags: Vec<OsString>,
    /// The start of the names of the files that `-save-temps` writes.
    pub save_temps: Option<String>,
    pub create_library: bool,
}

impl Options {
    /// The error is a message for the build log.
    pub fn parse(text: &str, absent_extensions: &str) -> Result<Self, String> {
        let words = shlex::split(text).ok_or("the options have a quote that is not closed")?;
        let mut words = words.into_iter();
        let mut options = Self {
            flags: vec!["-Xclang".into(), absent_extensions.into()],
            ..Self::default()
        };
        while let Some(word) = words.next() {
            match word.as_str() {
                "-create-library" => options.create_library = true,
                "-enable-link-options" => {}
                "-save-temps" => options.save_temps = Some("_temp".to_owned()),
                _ if let Some(prefix) = word.strip_prefix("-save-temps=") => {
                    options.save_temps = Some(prefix.to_owned())
                }
                // clang lets the default `-O3` win over it.
                "-cl-opt-disable" => options.flags.push("-O0".into()),
                // The specification spells it both ways.
                "-cl-no-signed-zeroes" => options.flags.push("-cl-no-signed-zeros".into()),
                name if TAKE_A_VALUE.contains(&name) => {
                    let value = words
                        .next()
                        .ok_or_else(|| format!("`{name}` needs a value"))?;
                    options.flags.extend([word.into(), value.into()]);
                }
                name if name.starts_with('-')
                    && !name.starts_with("-o")
                    && !REFUSED.contains(&name) =>
                {
                    options.flags.push(word.into())
                }
                _ => return Err(format!("`{word}` is not a build option")),
            }
        }
        Ok(options)
    }

    /// Whether clang's log blames its arguments, not the source.
    pub fn are_blamed_by(log: &str) -> bool {
        let causes = [
            "error: unknown argument",
            "error: unsupported option",
            "error: unsupported argument",
            "error: invalid value",
        ];
        log.lines().any(|line| {
            let message = line
                .split_once(": ")
                .filter(|(name, _)| name.starts_with("clang"))
                .map_or(line, |(_, rest)| rest);
            causes.iter().any(|cause| message.starts_with(cause))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Options;

    #[test]
    fn options_stay_text() {
        let options = Options::parse(
            "-D 'A=x y' -DB=$(id);`id` -I \"my folder\"\n-save-temps=out/k",
            "",
        )
        .unwrap();
        assert_eq!(
            options.flags[2..],
            ["-D", "A=x y", "-DB=$(id);`id`", "-I", "my folder"]
        );
        assert_eq!(options.save_temps.as_deref(), Some("out/k"));
    }

    #[test]
    fn options_cannot_name_inputs_or_outputs() {
        for text in ["-o file", "-ofile", "other.cl", "@file", "-S", "-D", "-D'A"] {
            assert!(Options::parse(text, "").is_err(), "{text}");
        }
    }
}
