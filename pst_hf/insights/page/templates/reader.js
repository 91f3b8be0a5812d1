// Opens the reviews behind any link that has data-reviews="subject,group,count[,first period,period after the last]".
// Reviews are only ever added as text, never as markup.
const BATCH = 50;
const dialog = document.querySelector("dialog");
const [title, search, status, list, more] = ["h2", "input", "[role=status]", "ul", "#more"].map(s => dialog.querySelector(s));
let data, chosen, total, found;

function choose(link) {
  data ??= JSON.parse(document.getElementById("reviews").textContent);
  const [subject, group, count, start = -Infinity, stop = Infinity] = link.dataset.reviews.split(",").map(Number);
  const spans = new Map(subject < 0 ? data.reviews.map((_, place) => [place, []]) : []);
  for (let marks = data.marks[subject] ?? [], at = 0; at < marks.length; at += 3) {
    if (!spans.has(marks[at])) spans.set(marks[at], []);
    spans.get(marks[at]).push([marks[at + 1], marks[at + 2]]);
  }
  chosen = [...spans].sort((a, b) => a[0] - b[0]).map(([place, own]) => [...data.reviews[place], own])
    .filter(([, , member, period]) => (group < 0 || member === group) && period >= start && period < stop);
  total = count;
  title.textContent = [data.names[subject] ?? "All reviews", data.groups[group], link.dataset.when].filter(Boolean).join(", ");
  search.value = "";
  filter();
  dialog.showModal();
  dialog.scrollTop = 0;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  found = chosen.filter(([text, facts]) => words.every(word => `${text} ${facts}`.toLowerCase().includes(word)));
  const [shown, all] = [found.length, total].map(number => number.toLocaleString("en"));
  status.textContent = `${found.length === total ? all : `${shown} of ${all}`} review${total === 1 ? "" : "s"}`
    + (chosen.length < total ? `. The page has room for only ${chosen.length.toLocaleString("en")} of them.` : "");
  list.replaceChildren();
  showMore();
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function showMore() {
  for (const [text, facts, , , spans] of found.slice(list.children.length, list.children.length + BATCH)) {
    const characters = [...text], body = element("bdi");  // Offsets count code points.
    let done = 0;
    for (const [start, end] of spans.sort((a, b) => a[0] - b[0] || b[1] - a[1])) {
      if (end <= done) continue;
      body.append(characters.slice(done, start).join(""), element("mark", characters.slice(Math.max(start, done), end).join("")));
      done = end;
    }
    body.append(characters.slice(done).join(""));
    list.append(element("li", body, element("small", element("bdi", facts))));
  }
  more.hidden = list.children.length === found.length;
}

document.documentElement.classList.add("has-script");
for (const link of document.querySelectorAll("a[data-reviews]:not([href])")) link.href = "#";
document.addEventListener("click", event => {
  const link = event.target.closest("a[data-reviews]");
  if (link) {
    event.preventDefault();
    choose(link);
  } else if (event.target === dialog || event.target.id === "close") dialog.close();
});
search.addEventListener("input", filter);
more.addEventListener("click", showMore);
