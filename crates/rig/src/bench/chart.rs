//! Draws the comparison with other proxies as SVG.

/// One load, with each proxy's ratio to the best peer.
pub(super) struct Row {
    pub(super) title: &'static str,
    pub(super) bars: Vec<(&'static str, f64)>,
}

const LINE: usize = 18;
const LEFT: f64 = 270.0;
const UNIT: f64 = 130.0;
/// A longer bar is cut.
const MAX_RATIO: f64 = 3.0;

pub(super) fn draw(rows: &[Row]) -> String {
    let mut shapes = String::new();
    let mut y = 3 * LINE;
    for Row { title, bars } in rows {
        shapes += &format!("<text x='12' y='{y}'>{title}</text>\n");
        for (index, (name, ratio)) in bars.iter().enumerate() {
            let width = ratio.min(MAX_RATIO) * UNIT;
            let colour = if index == 0 { "#2458c5" } else { "#b4bcc8" };
            let cut = if *ratio > MAX_RATIO { "… " } else { "" };
            shapes += &format!(
                "<text x='{}' y='{y}' text-anchor='end'>{name}</text><rect x='{LEFT}' y='{}' width='{width:.0}' height='14' fill='{colour}'/>\
                 <text x='{:.0}' y='{y}'>{cut}{ratio:.2}</text>\n",
                LEFT - 8.0,
                y - 12,
                LEFT + width + 6.0,
            );
            y += LINE;
        }
        y += LINE / 2;
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='730' height='{y}' font-family='sans-serif' font-size='13' fill='#1c2330'>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n\
         <text x='12' y='24' font-weight='bold'>CPU for a request, as a ratio to the best other proxy. Less is better.</text>\n{shapes}</svg>\n"
    )
}
