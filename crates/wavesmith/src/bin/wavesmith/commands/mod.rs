//! One file for each command. It has `Args`, whose comment is its help, and `run`.

macro_rules! commands {
    ($($variant:ident $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<()> {
                match self {
                    $(Self::$variant(args) => $module::run(args),)*
                }
            }
        }
    };
}

mod analyze;
mod asm;
mod cc;
mod check;
mod completions;
mod debug;
mod devices;
mod disasm;
mod doctor;
mod exec;
mod info;
mod lsp;
mod man;
mod patch;
mod run;
mod vliw;

commands! {
    Asm asm,
    Disasm disasm,
    Info info,
    Cc cc,
    Run run,
    Check check,
    Debug debug,
    Analyze analyze,
    Exec exec,
    Patch patch,
    Devices devices,
    Doctor doctor,
    Lsp lsp,
    Completions completions,
    Man man,
}
