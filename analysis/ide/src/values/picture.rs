//! An array as SVG: a vector as a plot, a matrix as a heat map, and an image as itself.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use lens_ir::{Prim, Scalar, Value};

use super::summary::ValueRange;

/// Of the area that the data is drawn in, and of the margin around that.
const WIDTH: usize = 720;
const PLOT_HEIGHT: usize = 360;
const MARGIN: usize = 90;
/// A picture is stretched to this many pixels, so that a very thin one can be seen.
const SHORTEST_SIDE: usize = 24;
/// A vector has a dot for each element up to this length.
const MOST_DOTS: usize = 100;

type Colour = [u8; 3];
const NOT_FINITE: Colour = [255, 0, 80];
/// From the lowest value to the highest. Its brightness rises throughout.
const SCALE: [Colour; 4] = [[20, 24, 82], [30, 110, 160], [90, 200, 130], [250, 240, 110]];

pub(super) fn kind(array: &Value) -> Option<&'static str> {
    match array.shape[..] {
        _ if array.is_empty() => None,
        [_] => Some("plot"),
        [_, _] | [_, _, 3 | 4] => Some("picture"),
        _ => None,
    }
}

pub(super) fn draw(name: &str, array: &Value) -> Option<String> {
    let range = ValueRange::of(array);
    let (low, high) = range.extremes.map_or((0.0, 0.0), |(low, high)| (number(low), number(high)));
    let canvas = Canvas { array, low, high };
    let (height, drawing) = if kind(array)? == "plot" { (PLOT_HEIGHT, canvas.plot()) } else { canvas.picture()? };
    let sizes = array.shape.iter().map(|size| format!("[{size}]")).join("");
    let name = name.replace('&', "&amp;").replace('<', "&lt;");
    let (width, height) = (WIDTH + 2 * MARGIN, height + MARGIN + 40);
    Some(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="28" font-size="16">{name} : {sizes}{}</text>
<text x="{MARGIN}" y="48" fill="#555">{}</text>
<g transform="translate({MARGIN} 76)">{drawing}</g>
</svg>
"##,
        array.prim,
        range.words(array)
    ))
}

fn number(scalar: Scalar) -> f64 {
    if scalar.prim().is_float() { scalar.float() } else { scalar.int() as f64 }
}

struct Canvas<'a> {
    array: &'a Value,
    low: f64,
    high: f64,
}

impl Canvas<'_> {
    fn at(&self, position: usize) -> f64 {
        number(self.array.get(position))
    }

    /// From 0 to 1. Halving first keeps the widest range finite.
    fn share(&self, value: f64) -> f64 {
        if self.high > self.low { (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0) } else { 0.5 }
    }

    /// Each column of pixels spans the extremes of its elements, so no spike is lost.
    fn plot(&self) -> String {
        let length = self.array.len();
        let columns = length.min(WIDTH);
        let (mut line, mut marks) = (String::new(), String::new());
        for column in 0..columns {
            let x = if columns > 1 { column * WIDTH / (columns - 1) } else { WIDTH / 2 };
            let values = part(column, columns, length).map(|position| self.at(position));
            let extremes = values.clone().filter(|value| value.is_finite()).minmax().into_option();
            for value in extremes.into_iter().flat_map(<[f64; 2]>::from).dedup() {
                let y = (1.0 - self.share(value)) * PLOT_HEIGHT as f64;
                _ = write!(line, "{x},{y:.1} ");
                if length <= MOST_DOTS {
                    _ = write!(marks, r##"<circle cx="{x}" cy="{y:.1}" r="3" fill="#1e6ea0"/>"##);
                }
            }
            if !values.into_iter().all(f64::is_finite) {
                _ = write!(marks, r#"<path d="M{x} 0V{PLOT_HEIGHT}" stroke="{}"/>"#, css(NOT_FINITE));
            }
        }
        let [top, bottom] = [self.high, self.low].map(label);
        let axes = axes(WIDTH, PLOT_HEIGHT, [&top, &bottom], length - 1);
        format!(r##"{axes}<polyline points="{line}" fill="none" stroke="#1e6ea0" stroke-width="1.5"/>{marks}"##)
    }

    /// Also gives its height.
    fn picture(&self) -> Option<(usize, String)> {
        let (rows, columns) = (self.array.shape[0] as usize, self.array.shape[1] as usize);
        let (pixels_down, pixels_across) = (rows.min(WIDTH), columns.min(WIDTH));
        let is_packed = self.is_packed_argb();
        let is_heat_map = self.array.shape.len() == 2 && !is_packed;
        let pixel = |(y, x)| {
            let cells = part(y, pixels_down, rows).cartesian_product(part(x, pixels_across, columns));
            let mut positions = cells.map(|(row, column)| row * columns + column).peekable();
            let first = positions.peek().copied().unwrap_or(0);
            match is_heat_map {
                true if positions.any(|position| !self.at(position).is_finite()) => NOT_FINITE,
                true => heat(self.share(self.at(first))),
                false if is_packed => [16, 8, 0].map(|shift| (self.array.get(first).bits() >> shift) as u8),
                false => self.channels(first),
            }
        };
        let pixels = (0..pixels_down).cartesian_product(0..pixels_across).flat_map(pixel).collect_vec();
        let png = BASE64_STANDARD.encode(png(pixels_across, pixels_down, &pixels).ok()?);

        let side = |length: usize| (length * WIDTH / rows.max(columns)).max(SHORTEST_SIDE);
        let (width, height) = (side(columns), side(rows));
        let image = format!(
            r#"<image width="{width}" height="{height}" preserveAspectRatio="none" style="image-rendering:pixelated" href="data:image/png;base64,{png}"/>"#
        );
        let legend = if is_heat_map { self.legend(width + 12, height) } else { String::new() };
        Some((height, image + &axes(width, height, ["0", &(rows - 1).to_string()], columns - 1) + &legend))
    }

    /// Whether it is a matrix of opaque colours, each in one 32-bit integer. Small negative numbers start with two full
    /// bytes, so some pixel has to be less than fully red.
    fn is_packed_argb(&self) -> bool {
        let alpha = |pixel: Scalar| pixel.bits() >> 24 & 255;
        let red = |pixel: Scalar| pixel.bits() >> 16 & 255;
        matches!(self.array.prim, Prim::U32 | Prim::I32)
            && self.array.shape.len() == 2
            && self.array.elements().all(|pixel| alpha(pixel) == 255)
            && self.array.elements().any(|pixel| red(pixel) != 255)
    }

    /// They run up to 1 or to 255, whichever the highest suggests.
    fn channels(&self, pixel: usize) -> Colour {
        let scale = if self.high <= 1.0 { 255.0 } else { 1.0 };
        let channels = [0, 1, 2].map(|channel| self.at(pixel * self.array.shape[2] as usize + channel));
        if channels.iter().all(|it| it.is_finite()) { channels.map(|it| (it * scale) as u8) } else { NOT_FINITE }
    }

    fn legend(&self, x: usize, height: usize) -> String {
        let offset = |step: usize| step as f64 / (SCALE.len() - 1) as f64;
        let stop = |(step, &colour)| format!(r#"<stop offset="{}" stop-color="{}"/>"#, offset(step), css(colour));
        let stops = SCALE.iter().rev().enumerate().map(stop).join("");
        let [top, bottom] = [self.high, self.low].map(label);
        format!(
            r#"<linearGradient id="scale" x2="0" y2="1">{stops}</linearGradient><rect x="{x}" width="12" height="{height}" fill="url(#scale)"/><text x="{0}" y="10">{top}</text><text x="{0}" y="{height}">{bottom}</text>"#,
            x + 16
        )
    }
}

/// The elements that fall to one of so many pixels.
fn part(pixel: usize, pixels: usize, length: usize) -> std::ops::Range<usize> {
    pixel * length / pixels..(pixel + 1) * length / pixels
}

fn axes(width: usize, height: usize, [top, bottom]: [&str; 2], last: usize) -> String {
    let below = height + 18;
    format!(
        r##"<rect width="{width}" height="{height}" fill="none" stroke="#999"/><g text-anchor="end"><text x="-8" y="10">{top}</text><text x="-8" y="{height}">{bottom}</text><text x="{width}" y="{below}">{last}</text></g><text y="{below}">0</text>"##
    )
}

fn label(value: f64) -> String {
    match value.abs() {
        0.0 | 0.01..1e6 => ((value * 1e3).round() / 1e3).to_string(),
        _ => format!("{value:.2e}"),
    }
}

fn heat(share: f64) -> Colour {
    let scaled = share * (SCALE.len() - 1) as f64;
    let step = (scaled as usize).min(SCALE.len() - 2);
    let mixed = |from: u8, to: u8| (f64::from(from) + (f64::from(to) - f64::from(from)) * (scaled - step as f64)) as u8;
    [0, 1, 2].map(|channel| mixed(SCALE[step][channel], SCALE[step + 1][channel]))
}

fn css([red, green, blue]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn png(width: usize, height: usize, pixels: &[u8]) -> Result<Vec<u8>, png::EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(pixels)?;
    Ok(bytes)
}
