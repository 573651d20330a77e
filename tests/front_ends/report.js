// Opens the pages 0.html, 1.html and so on, and compares what the browser has laid out with
// `reports`, which is the JSON of the same runs.
const problems = [];

function examine(page, report) {
  const kernel = report.kernels[0];
  const all = (selector) => [...page.querySelectorAll(selector)];
  const expect = (what, holds) => holds || problems.push(`${report.file}: ${what}`);
  const box = (element) => element.getBoundingClientRect();

  expect("names are text", page.title === report.file && all("h2")[0].textContent === kernel.name);
  expect("nothing is loaded or run", all("script, img, link, iframe, [src]").length === 0);
  expect("it fits the window", page.documentElement.scrollWidth <= page.defaultView.innerWidth);
  expect("links lead somewhere", all("a").every((a) => page.getElementById(a.getAttribute("href").slice(1))));

  const facts = Object.fromEntries(all(".facts tr:has(td)").map((row) => [...row.cells].map((cell) => cell.textContent)));
  expect("the figures", parseInt(facts.VGPRs) === kernel.vgprs && parseInt(facts["waves per SIMD"]) === kernel.waves_per_simd);
  const rows = all(".listing code");
  expect("the listing", rows.map((row) => row.textContent).join() === kernel.instructions.map((one) => one.text).join());

  const [curve] = all(".pressure path.vgprs"), [limit] = all(".pressure .limit");
  const share = curve.getBBox().height / (curve.getBBox().y + curve.getBBox().height - limit.getBBox().y);
  expect("the pressure chart", box(curve).width > 900 && Math.abs(share * kernel.vgprs - kernel.live_vgprs) < 0.5);
  expect("the occupancy charts", all(".waves circle").filter((dot) => box(dot).width > 4).length === 3);

  const blocks = all(".graph rect").map(box);
  expect("the graph's blocks", blocks.length === kernel.blocks.length && blocks.every((next, at) => at === 0 || next.top > blocks[at - 1].bottom));
  expect("the graph's edges", all(".edges path").length === kernel.blocks.flatMap((block) => block.successors).length);

  const link = all(".graph a").at(-1);
  link.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const top = box(page.getElementById(link.getAttribute("href").slice(1))).top;
  expect("a block leads to its code", top >= 0 && top < page.defaultView.innerHeight);
}

const frames = reports.map((_, number) => {
  const frame = Object.assign(document.createElement("iframe"), { src: `${number}.html`, width: 1280, height: 900 });
  return document.body.appendChild(frame);
});

window.onload = () => {
  reports.forEach((report, number) => examine(frames[number].contentDocument, report));
  const sizes = reports.map((report) => report.kernels[0].instructions.length).join(", ");
  document.body.appendChild(document.createElement("output")).textContent = problems.join("; ") || `passed, with ${sizes} instructions`;
};
