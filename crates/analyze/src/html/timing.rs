//! The part of the page about a launch's predicted time.

use super::{Escaped, Shown, table};
use crate::prediction;
use crate::summary::percent;
use std::collections::BTreeSet;
use std::fmt::{self, Write};
use wavesmith_inspect::Sources;
use wavesmith_timing::{Cause, Timing};

/// The timeline ends where it would need more spans, or more rows.
const MOST_SPANS: usize = 2500;
const MOST_WAVES: usize = 20;
const ROW_HEIGHT: usize = 14;

pub(super) fn section(
    out: &mut String,
    shown: Shown,
    files: &[String],
    sources: &Sources,
) -> fmt::Result {
    let Shown { kernel, id } = shown;
    let Some(timing) = &kernel.timing else {
        return Ok(());
    };
    for (index, sentence) in prediction::sentences(timing).iter().enumerate() {
        let class = if index == 0 { "verdict" } else { "note" };
        write!(out, "<p class={class}>{}</p>", Escaped(sentence))?;
    }
    write!(
        out,
        "<div class=pair><figure><h3>Predicted use of each pipe</h3><div class=pipes>"
    )?;
    for (pipe, busy) in prediction::busy_pipes(timing) {
        let busy = percent(busy);
        write!(
            out,
            "<span>{}</span><i style=--busy:{busy}></i><span>{busy}</span>",
            pipe.name()
        )?;
    }
    write!(out, "</div></figure>")?;
    roofline(out, timing)?;
    write!(out, "</div>")?;
    for (title, spots) in [
        (
            "Where waves are predicted to stall",
            prediction::hot_spots(kernel),
        ),
        (
            "The source lines that take longest",
            prediction::hot_lines(kernel, files, sources),
        ),
    ] {
        if !spots.rows.is_empty() {
            write!(out, "<h3>{title}</h3>")?;
            table(out, "spots", &spots, |cell| {
                let address = u64::from_str_radix(cell.strip_prefix("0x")?, 16).ok()?;
                Some(format!("{id}i{}", kernel.index_at(address)?))
            })?;
        }
    }
    timeline(out, shown, timing)
}

/// Both axes are logarithmic. A launch that does no arithmetic, or moves no data, has no place on them.
fn roofline(out: &mut String, timing: &Timing) -> fmt::Result {
    let roof = &timing.roofline;
    if roof.flops == 0.0 || roof.bytes == 0.0 {
        return Ok(());
    }
    let (peak, slope) = (roof.peak_flops_per_second, roof.peak_bytes_per_second);
    let (intensity, rate, ridge) = (
        roof.flops / roof.bytes,
        roof.flops * 1e9 / timing.nanoseconds,
        peak / slope,
    );
    let (left, right) = (intensity.min(ridge) / 8.0, intensity.max(ridge) * 8.0);
    let (bottom, top) = ((left * slope).min(rate / 2.0), 2.0 * peak);
    let x = |value: f64| 10.0 + 380.0 * (value / left).log(right / left);
    let y = |value: f64| 180.0 - 165.0 * (value / bottom).log(top / bottom);
    let (at_x, at_y, anchor) = (
        x(intensity),
        y(rate),
        if intensity < ridge { "start" } else { "end" },
    );
    write!(
        out,
        "<figure><h3>Roofline</h3><svg class=roofline role=img aria-label=Roofline viewBox='0 0 400 215'>\
         <path class=grid fill=none d='M10 10V196H390'/>\
         <path class=roof d='M10 {:.1}L{:.1} {roof_y:.1}H390'/>\
         <text class=end x=390 y={:.1}>{}</text><text x=16 y=20>{} from {}</text>\
         <circle cx={at_x:.1} cy={at_y:.1} r=4></circle><text text-anchor={anchor} x={at_x:.1} y={:.1}>{}</text>\
         <text class=middle x=200 y=210>{intensity:.2} FLOP for each byte; the roofs meet at {ridge:.1}</text></svg></figure>",
        y(left * slope),
        x(ridge),
        y(peak) - 5.0,
        prediction::flop_rate(peak),
        prediction::byte_rate(slope),
        roof.level.name(),
        at_y + 16.0,
        prediction::flop_rate(rate),
        roof_y = y(peak),
    )
}

fn timeline(out: &mut String, Shown { kernel, id }: Shown, timing: &Timing) -> fmt::Result {
    let mut waves = BTreeSet::new();
    let spans = timing.timeline.iter().take(MOST_SPANS).take_while(|span| {
        waves.len() < MOST_WAVES && waves.insert(span.wave) || waves.contains(&span.wave)
    });
    let spans = Vec::from_iter(spans);
    let first = spans.iter().map(|span| span.cycles.start).min();
    let Some((first, last)) = first.zip(spans.iter().map(|span| span.cycles.end).max()) else {
        return Ok(());
    };
    write!(
        out,
        "<h3>The waves of one SIMD, from cycle {first} to {last} of a predicted {}</h3>\
         <svg class=timeline role=img aria-label=Timeline preserveAspectRatio=none height={height} viewBox='{first} 0 {} {height}'>",
        timing.cycles,
        last - first,
        height = ROW_HEIGHT * waves.len(),
    )?;
    for span in &spans {
        let ((name, instruction), cycles) =
            (kernel.describe(span), span.cycles.end - span.cycles.start);
        let link = (kernel.index_at(span.address))
            .map_or(String::new(), |index| format!(" href=#{id}i{index}"));
        writeln!(
            out,
            "<a{link}><rect class={name} x={} y={} width={cycles} height={}><title>wave {}: {name} for {cycles} cycles, at {}</title></rect></a>",
            span.cycles.start,
            ROW_HEIGHT * waves.range(..span.wave).count(),
            ROW_HEIGHT - 2,
            span.wave,
            Escaped(&instruction),
        )?;
    }
    write!(out, "</svg><p class=legend>")?;
    let stalls = [None].into_iter().chain(Cause::ALL.map(Some));
    for stall in stalls.filter(|&stall| spans.iter().any(|span| span.stall == stall)) {
        let name = stall.map_or("issue", Cause::name);
        write!(out, "<span><i class={name}></i>{name}</span> ")?;
    }
    write!(out, "</p>")
}
