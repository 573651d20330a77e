//! Carries out `exec --capture`, `--replace`, `--debug` and `--profile` inside the program.

mod launches;
mod profile;
mod rocr_tool;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::{borrow::Cow, fmt::Display, fs, sync::Arc, sync::LazyLock};
use wavesmith_capture::plan::{Action, Event, Folder, Plan, Wish};
use wavesmith_devices::{DEVICE_VARIABLE, DeviceKind, PLAN_VARIABLE};
use wavesmith_hsaco::names::{self, Fit, NameError};
use wavesmith_hsaco::{CodeObject, KernelDescriptor};
use wavesmith_patch::Replacement;
use wavesmith_runtime::host::HostDevice;
use wavesmith_runtime::process::{end_program, variable, warn};

struct Tuning {
    folder: Folder,
    plan: Plan,
    device: DeviceKind,
    /// The symbol that each wish has been taken to mean.
    meanings: Mutex<FxHashMap<Wish, (String, Option<Fit>)>>,
    /// By symbol.
    replaced: Mutex<FxHashMap<String, Replaced>>,
}

#[derive(Clone)]
struct Replaced {
    wish: Wish,
    /// How much more LDS and scratch memory the new kernel has than the original.
    growth: [u32; 2],
}

fn tuning() -> Option<&'static Tuning> {
    static TUNING: LazyLock<Option<Tuning>> = LazyLock::new(|| {
        let folder = Folder(variable(PLAN_VARIABLE)?.into());
        let plan = folder.plan().unwrap_or_else(|error| {
            warn(format!(
                "cannot read the plan of `exec` in {}: {error}",
                folder.0.display()
            ));
            end_program(1)
        });
        Some(Tuning {
            folder,
            plan,
            device: crate::agent::setting(DEVICE_VARIABLE)
                .ok()
                .flatten()
                .unwrap_or_default(),
            meanings: Mutex::default(),
            replaced: Mutex::default(),
        })
    });
    TUNING.as_ref()
}

/// The device, with its launches watched if there is a plan.
pub fn watched(device: HostDevice) -> HostDevice {
    match tuning() {
        Some(tuning) => {
            device.map_engine(|engine| Arc::new(launches::Watcher::new(tuning, engine)))
        }
        None => device,
    }
}

/// A code object that is about to be loaded, with the kernels replaced that the plan names.
pub fn with_replacements(code_object: &[u8]) -> Cow<'_, [u8]> {
    match tuning() {
        Some(tuning) => tuning.replace_in(code_object, true),
        None => code_object.into(),
    }
}

impl Tuning {
    fn report(&self, event: Event) {
        if let Err(error) = self.folder.report(&event) {
            warn(format!("cannot report to `exec`: {error}"));
        }
    }

    /// To go on would give the user the results of a kernel that they did not ask for.
    fn give_up(&self, message: impl Display) -> ! {
        warn(message);
        self.report(Event::Failed);
        end_program(1)
    }

    /// The kernel of a code object that a wish names. A program loads its code objects one by one,
    /// so the choice is also held against those that came before.
    fn choose<'a>(&self, wish: &Wish, object: &CodeObject<'a>) -> Option<&'a str> {
        let symbols = Vec::from_iter(object.kernels.iter().map(|kernel| kernel.name));
        let symbol = match names::choose(&wish.kernel, &symbols) {
            Ok(index) => symbols[index],
            Err(NameError::Unknown { .. }) => return None,
            Err(ambiguous) => self.give_up(ambiguous),
        };
        let (fit, mut meanings) = (names::fit(&wish.kernel, symbol), self.meanings.lock());
        match meanings
            .entry(wish.clone())
            .or_insert((symbol.to_owned(), fit))
        {
            (earlier, _) if earlier == symbol => Some(symbol),
            (_, earlier_fit) if *earlier_fit > fit => None,
            (earlier, _) => self.give_up(NameError::Ambiguous {
                wanted: wish.kernel.clone(),
                candidates: vec![earlier.clone(), symbol.to_owned()],
            }),
        }
    }

    fn replace_in<'a>(&self, original: &'a [u8], may_grow: bool) -> Cow<'a, [u8]> {
        let (mut result, mut done) = (Cow::Borrowed(original), Vec::new());
        for wish in &self.plan.wishes {
            // The loader reports a code object that cannot be read.
            if let Action::Replace { number, is_checked } = wish.action
                && let Ok(object) = CodeObject::parse(original)
                && let Some(symbol) = self.choose(wish, &object)
            {
                let name = names::demangled(symbol);
                let fail = |cause: &dyn Display| -> ! {
                    self.give_up(format!("cannot replace `{name}`: {cause}"))
                };
                if done.contains(&symbol) {
                    fail(&"--replace names it twice");
                }
                let code_object =
                    &fs::read(self.folder.replacement(number)).unwrap_or_else(|error| fail(&error));
                let replacement = Replacement {
                    code_object,
                    wanted: &wish.kernel,
                    is_checked,
                };
                let patched = wavesmith_patch::replace(&result, symbol, replacement);
                result = patched.unwrap_or_else(|error| fail(&error)).into();
                let growth = growth(original, &result, symbol);
                if growth != [0; 2] && !may_grow {
                    fail(
                        &"the new kernel has more LDS or scratch memory, and on AMD's runtime HIP would \
                           launch it with the original's; `wavesmith patch` can put it in",
                    );
                }
                done.push(symbol);
                let wish = wish.clone();
                // AMD's runtime shows us no launch, so there the load must do.
                if self.device == DeviceKind::Amd {
                    self.report(Event::Granted(wish.clone()));
                }
                (self.replaced.lock()).insert(symbol.to_owned(), Replaced { wish, growth });
            }
        }
        result
    }
}

fn growth(original: &[u8], patched: &[u8], symbol: &str) -> [u32; 2] {
    let sizes = |it: &KernelDescriptor| [it.group_segment_size(), it.private_segment_size()];
    let [old, new] = [original, patched].map(|bytes| {
        let object = CodeObject::parse(bytes).ok();
        (object.and_then(|it| Some(sizes(&it.kernel(symbol)?.descriptor)))).unwrap_or_default()
    });
    [0, 1].map(|kind| new[kind].saturating_sub(old[kind]))
}
