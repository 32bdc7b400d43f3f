//! Finds the lines that a failed edit most likely meant, to show them. It never decides what is edited.

use skiff_protocol::text;

const COMPARED_LINES: usize = 8;
const COMPARED_BYTES: usize = 200;
const SEARCHED_LINES: usize = 20_000;
const SHOWN_LINES: usize = 24;
const LEAST_LIKENESS: f64 = 0.4;

/// The passage of `text` most like `wanted`, numbered and introduced. Where whitespace is all that differs, it is made visible.
pub fn nearest_lines(text: &str, wanted: &str) -> Option<String> {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let wanted_squeezed = squeezed(wanted);
    let lines: Vec<_> = text.lines().take(SEARCHED_LINES).collect();
    let wanted: Vec<_> = wanted.lines().skip_while(|line| line.trim().is_empty()).collect();
    let compared = &wanted[..wanted.len().min(COMPARED_LINES)];
    let likeness = |start: usize| {
        let pairs = lines[start..].iter().zip(compared);
        let scores =
            pairs.map(|(a, b)| strsim::sorensen_dice(text::head(a, COMPARED_BYTES), text::head(b, COMPARED_BYTES)));
        scores.sum::<f64>() / compared.len() as f64
    };
    let (start, best) =
        (0..lines.len()).rev().map(|start| (start, likeness(start))).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let passage = &lines[start..lines.len().min(start + wanted.len())];
    let only_whitespace_differs = squeezed(&passage.concat()).contains(&wanted_squeezed);
    let lead = if only_whitespace_differs {
        "Only whitespace differs here (→ is a tab, · a space):"
    } else {
        "The nearest lines:"
    };
    let shown = passage.iter().take(SHOWN_LINES).zip(start + 1..).map(|(line, number)| {
        let line = text::clip(line, 2 * COMPARED_BYTES);
        format!("\n{number}|{}", if only_whitespace_differs { visible(&line) } else { line.into() })
    });
    (best >= LEAST_LIKENESS || only_whitespace_differs).then(|| format!("{lead}{}", shown.collect::<String>()))
}

fn visible(line: &str) -> String {
    let content = line.len() - line.trim_start().len()..line.trim_end().len();
    let mark = |(offset, c)| match c {
        '\t' => '→',
        ' ' if !content.contains(&offset) => '·',
        c => c,
    };
    line.char_indices().map(mark).collect()
}
