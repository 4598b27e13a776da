// Zoom and search for the flame graph. Names are only ever read and written as text.
"use strict";

const byId = (id) => document.getElementById(id);
const graph = byId("frames");
const [width, glyph, padding] = ["width", "glyph", "padding"].map((key) => +graph.dataset[key]);
const ROUNDING = 1e-7;

// In document order, so a frame comes before all that it calls.
const frames = [...graph.children].map((element) => {
    const [name, figures] = element.querySelector("title").textContent.split("\n");
    const { start, share, depth } = element.dataset;
    return { element, name, figures, start: +start, share: +share, depth: +depth };
});
let query = "";

function contains(outer, inner) {
    return outer.depth <= inner.depth && outer.start - ROUNDING <= inner.start &&
        inner.start + inner.share <= outer.start + outer.share + ROUNDING;
}

function fit(name, pixels) {
    const columns = Math.floor((pixels - 2 * padding) / glyph);
    const characters = [...name];
    if (characters.length <= columns) return name;
    return columns < 3 ? "" : characters.slice(0, columns - 1).join("") + "\u2026";
}

function place(frame, x, pixels) {
    const [, rect, text] = frame.element.children;
    rect.setAttribute("x", x);
    rect.setAttribute("width", pixels);
    text.setAttribute("x", x + padding);
    text.textContent = fit(frame.name, pixels);
}

function zoom(focus) {
    const scale = width / focus.share;
    for (const frame of frames) {
        const inside = contains(focus, frame);
        const ancestor = !inside && contains(frame, focus);
        frame.element.classList.toggle("hidden", !inside && !ancestor);
        frame.element.classList.toggle("ancestor", ancestor);
        if (inside) place(frame, (frame.start - focus.start) * scale, frame.share * scale);
        if (ancestor) place(frame, 0, width);
    }
    byId("reset").classList.toggle("hidden", focus.depth === 0);
}

// Matches the text as it stands, since names are full of brackets, or as a regular expression.
function matcher(text) {
    const literal = (name) => name.toLowerCase().includes(text.toLowerCase());
    try {
        const pattern = new RegExp(text, "i");
        return frames.some((frame) => literal(frame.name)) ? literal : (name) => pattern.test(name);
    } catch {
        return literal;
    }
}

function search(text) {
    const matches = matcher(text);
    let outermost = null;
    let share = 0;
    query = text;
    for (const frame of frames) {
        const found = text !== "" && frame.depth > 0 && matches(frame.name);
        frame.element.classList.toggle("match", found);
        if (found && !(outermost && contains(outermost, frame))) {
            outermost = frame;
            share += frame.share;
        }
    }
    byId("matched").textContent = text && `Matched: ${(100 * share).toFixed(1)}%`;
}

function ask() {
    search(prompt("Search for a name or a regular expression", query) ?? query);
}

for (const frame of frames) {
    const details = `${fit(frame.name, width * 0.7)}: ${frame.figures}`;
    frame.element.addEventListener("click", () => zoom(frame));
    frame.element.addEventListener("mouseenter", () => (byId("details").textContent = details));
    frame.element.addEventListener("mouseleave", () => (byId("details").textContent = ""));
}
if (frames.length > 0) {
    byId("reset").addEventListener("click", () => zoom(frames[0]));
    byId("search").addEventListener("click", ask);
    byId("search").classList.remove("hidden");
    window.addEventListener("keydown", (event) => {
        if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
            event.preventDefault();
            ask();
        } else if (event.key === "Escape") {
            search("");
            zoom(frames[0]);
        }
    });
}
