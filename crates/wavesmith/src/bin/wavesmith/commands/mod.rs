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

mod asm;
mod cc;
mod completions;
mod devices;
mod disasm;
mod exec;
mod info;
mod man;
mod run;

commands! {
    Asm asm,
    Disasm disasm,
    Info info,
    Cc cc,
    Run run,
    Exec exec,
    Devices devices,
    Completions completions,
    Man man,
}
