//! Predicts the time of each launch, for `exec --profile`.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use wavesmith_capture::plan::Prediction;
use wavesmith_runtime::host::Launch;
use wavesmith_timing::{Card, Profile};

/// So many launches of one shape are all modelled. Of later ones ever fewer are.
const ALWAYS_MODELLED: u64 = 16;

/// The image, the descriptor, the grid, the group and its LDS.
type Shape = (u64, u64, [u32; 3], [u32; 3], u32);

#[derive(Default)]
struct History {
    launches: u64,
    /// What stands for the launches that are not modelled.
    latest: Option<Prediction>,
}

#[derive(Default)]
pub struct Profiler(Mutex<FxHashMap<Shape, History>>);

impl Profiler {
    /// Before the launch runs. `card` is the text of the target.
    pub fn predict(&self, launch: &Launch, card: &str) -> Option<Prediction> {
        let (grid, packet) = (&launch.grid, &launch.packet);
        let shape = (
            launch.image.id(),
            packet.kernel_object,
            grid.size,
            grid.group,
            packet.group_segment_size,
        );
        {
            let mut shapes = self.0.lock();
            let history = shapes.entry(shape).or_default();
            history.launches += 1;
            // A fixed stride would always meet the same step of a program's loop.
            let mut hasher = DefaultHasher::new();
            history.launches.hash(&mut hasher);
            let has_failed = history.launches > 1 && history.latest.is_none();
            if has_failed || hasher.finish() % history.launches >= ALWAYS_MODELLED {
                return history.latest.clone();
            }
        }
        let profile = Profile::rehearse(Card::named(card, launch.target), launch).ok();
        let prediction = profile.map(|Profile { timing, .. }| Prediction {
            nanoseconds: timing.nanoseconds as u64,
            bound: timing.bound.name().into(),
        });
        self.0.lock().entry(shape).or_default().latest = prediction.clone();
        prediction
    }
}
