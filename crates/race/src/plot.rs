//! Plots the ratio to the fastest peer against size.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use crate::record::Record;

/// A line's label, and the name of its rows with `*` for the size.
type Line = (&'static str, &'static str);

const PANELS: [(&str, &str, &[Line]); 3] = [
    (
        "Top-k and sampling, 151,936 columns",
        "rows",
        &[
            ("top-50, f32", "top_k/normal/f32/*x151936/k50"),
            ("top-50, bf16", "top_k/normal/bf16/*x151936/k50"),
            ("sample, top-k and top-p", "sample/normal/f32/*x151936/k50"),
            ("sample, top-p alone", "sample/normal/f32/*x151936/k0"),
        ],
    ),
    ("Reduce and scan, f32", "items", &[("sum", "sum/f32/*"), ("argmax", "argmax/f32/*"), ("scan", "scan/f32/*")]),
    (
        "Sort",
        "items",
        &[
            ("u64", "sort/uniform/u64/*"),
            ("u32", "sort/uniform/u32/*"),
            ("u32 with values", "sort/uniform/u32+u32/*"),
            ("normal f32", "sort/normal/f32/*"),
        ],
    ),
];
/// Told apart with any colour vision.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

/// The logarithms of each row's size and ratio.
fn points(records: &[Record], pattern: &str) -> Vec<(f64, f64)> {
    let point = |record: &Record| {
        let (before, after) = pattern.split_once('*')?;
        let size = record.name.strip_prefix(before)?.strip_suffix(after)?;
        let power = size.strip_prefix("2^").map_or_else(|| size.parse().map(f64::log2), str::parse).ok()?;
        Some((power, record.ratio()?.log2()))
    };
    records.iter().filter(|record| !record.cold).filter_map(point).collect()
}

pub fn draw(path: &Path, records: &[Record]) -> Result<()> {
    let picture = SVGBackend::new(path, (1140, 380)).into_drawing_area();
    picture.fill(&WHITE)?;
    for (area, (title, unit, lines)) in picture.split_evenly((1, PANELS.len())).iter().zip(PANELS) {
        let lines = Vec::from_iter(lines.iter().map(|(label, pattern)| (*label, points(records, pattern))));
        let all = || lines.iter().flat_map(|(_, points)| points);
        let sizes = all().map(|point| point.0).fold(f64::MAX, f64::min)..all().map(|point| point.0).fold(0.0, f64::max);
        let highest = all().map(|point| point.1).fold(1.0, f64::max);
        let mut chart = ChartBuilder::on(area)
            .caption(title, ("sans-serif", 18))
            .margin(14)
            .x_label_area_size(40)
            .y_label_area_size(52)
            .build_cartesian_2d(sizes.clone(), -1.0..(1.45 * highest).ceil())?;
        let size = |power: &f64| if unit == "rows" { format!("{:.0}", power.exp2()) } else { format!("2^{power:.0}") };
        (chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(("sans-serif", 14)))
        .x_labels(if unit == "rows" { 9 } else { 5 })
        .y_labels((1.45 * highest).ceil() as usize + 2)
        .x_desc(unit)
        .y_desc("speed over the fastest peer's")
        .x_label_formatter(&size)
        .y_label_formatter(&|power| format!("{}×", power.exp2()))
        .draw()?;
        chart.draw_series(LineSeries::new([(sizes.start, 0.0), (sizes.end, 0.0)], BLACK))?;
        for ((label, points), colour) in lines.into_iter().zip(COLOURS) {
            let key = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2));
            chart
                .draw_series(LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3))?
                .label(label)
                .legend(key);
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperRight)
            .label_font(("sans-serif", 14))
            .draw()?;
    }
    Ok(picture.present()?)
}
