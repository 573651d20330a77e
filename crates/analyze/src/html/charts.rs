//! The charts of register pressure and of occupancy.

use super::Shown;
use crate::{Kernel, Resource};
use std::fmt::{self, Write};
use wavesmith_flow::Occupancy;

const LEFT: f64 = 34.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 22.0;
/// The pressure chart has no more columns; each shows the most of its instructions.
const MOST_COLUMNS: usize = 550;

/// Axes that start at zero.
struct Plot {
    size: [f64; 2],
    most: [f64; 2],
}

impl Plot {
    fn x(&self, value: f64) -> f64 {
        LEFT + value / self.most[0] * (self.size[0] - LEFT - 16.0)
    }

    fn y(&self, value: f64) -> f64 {
        TOP + (1.0 - value / self.most[1]) * (self.size[1] - TOP - BOTTOM)
    }

    fn begin(&self, out: &mut String, class: &str, label: &str, ticks: [f64; 2]) -> fmt::Result {
        let [width, height] = self.size;
        write!(
            out,
            "<svg class={class} role=img aria-label='{label}' viewBox='0 0 {width} {height}'>"
        )?;
        let values = |axis: usize| {
            let wanted = (self.most[axis] / ticks[axis]).ceil().max(1.0) as usize;
            (0..=self.most[axis] as usize).step_by(wanted.next_power_of_two())
        };
        for value in values(1) {
            let (y, right) = (self.y(value as f64), self.x(self.most[0]));
            write!(
                out,
                "<path class=grid d='M{LEFT} {y:.1}H{right:.1}'/><text class=end x={} y={:.1}>{value}</text>",
                LEFT - 5.0,
                y + 4.0
            )?;
        }
        values(0).try_for_each(|value| {
            write!(
                out,
                "<text class=middle x={:.1} y={}>{value}</text>",
                self.x(value as f64),
                height - 6.0
            )
        })
    }

    /// Each point's value holds up to the next.
    fn steps(
        &self,
        out: &mut String,
        class: &str,
        points: impl Iterator<Item = (usize, u32)>,
    ) -> fmt::Result {
        let (floor, mut last) = (self.y(0.0), None);
        write!(out, "<path class={class} d='M{LEFT} {floor:.1}")?;
        for (from, value) in points.filter(|point| last.replace(point.1) != Some(point.1)) {
            write!(
                out,
                "H{:.1}V{:.1}",
                self.x(from as f64),
                self.y(value.into())
            )?;
        }
        write!(out, "H{:.1}V{floor:.1}'/>", self.x(self.most[0]))
    }
}

pub(super) fn pressure(out: &mut String, Shown { kernel, id }: Shown) -> fmt::Result {
    let count = kernel.instructions.len().max(1);
    let highest = kernel
        .vgprs
        .max(kernel.total.live[0])
        .max(kernel.total.live[1])
        .max(4);
    let plot = Plot {
        size: [1150.0, 210.0],
        most: [count as f64, f64::from(highest) * 1.08],
    };
    plot.begin(out, "pressure", "Live registers", [12.0, 6.0])?;
    let width = count.div_ceil(MOST_COLUMNS);
    let columns = || {
        kernel
            .instructions
            .chunks(width)
            .enumerate()
            .map(|(column, instructions)| {
                let most = |file: usize| {
                    instructions
                        .iter()
                        .map(|one| one.live[file])
                        .max()
                        .unwrap_or(0)
                };
                (column * width, [most(0), most(1)])
            })
    };
    for (class, file) in [("vgprs", 1), ("sgprs", 0)] {
        plot.steps(
            out,
            class,
            columns().map(|(first, live)| (first, live[file])),
        )?;
    }
    let (y, right) = (plot.y(kernel.vgprs.into()), plot.x(count as f64));
    write!(
        out,
        "<path class=limit d='M{LEFT} {y:.1}H{right:.1}'/><text class=end x={right:.1} y=11>\
         <tspan class=vgprs>■ VGPRs</tspan> <tspan class=sgprs>■ SGPRs</tspan> ┄ {} VGPRs allocated</text>",
        kernel.vgprs
    )?;
    for (first, [sgprs, vgprs]) in columns() {
        let (x, end) = (
            plot.x(first as f64),
            plot.x((first + width).min(count) as f64),
        );
        writeln!(
            out,
            "<a href=#{id}i{first}><rect class=hit x={x:.1} y={TOP} width={:.1} height={:.1}>\
             <title>{:#x}: {vgprs} VGPRs, {sgprs} SGPRs</title></rect></a>",
            end - x,
            plot.y(0.0) - TOP,
            kernel.instructions[first].address
        )?;
    }
    write!(out, "</svg>")
}

pub(super) fn occupancy(out: &mut String, kernel: &Kernel) -> fmt::Result {
    let (target, residence) = (kernel.target, &kernel.residence);
    for resource in Resource::ALL {
        let (most, unit, name) = match resource {
            Resource::Vgprs => (Occupancy::vgprs_for(target, 1), 1, "VGPRs"),
            Resource::Sgprs => (target.processor.most_sgprs, 1, "SGPRs"),
            Resource::Lds => (target.processor.lds_bytes, 1024, "KiB of LDS"),
        };
        let plot = Plot {
            size: [230.0, 190.0],
            most: [(most / unit).into(), residence.most_waves.into()],
        };
        write!(out, "<div>")?;
        plot.begin(out, "waves", name, [4.0, 5.0])?;
        let waves = |amount| resource.waves(target, &resource.with(&residence.resources, amount));
        plot.steps(
            out,
            "vgprs",
            (0..most / unit).map(|from| (from as usize, waves((from + 1) * unit))),
        )?;
        let own = f64::from(resource.amount(&residence.resources).min(most)) / f64::from(unit);
        let (x, y) = (
            plot.x(own),
            plot.y(resource.waves(target, &residence.resources).into()),
        );
        write!(
            out,
            "<circle cx={x:.1} cy={y:.1} r=4></circle></svg><p>{name}</p></div>"
        )?;
    }
    Ok(())
}
