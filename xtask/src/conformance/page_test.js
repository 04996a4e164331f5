// Runs after the page's own script, and leaves its verdict in an element.
let checks = 0;
function expect(holds, what) {
  if (!holds) throw new Error(what);
  checks++;
}

function use() {
  const text = (id) => document.getElementById(id).textContent;
  const canvas = document.querySelector("canvas");
  const box = canvas.getBoundingClientRect();
  const send = (type, share) => canvas.dispatchEvent(new PointerEvent(type, { clientX: box.left + share * box.width, clientY: box.top + 50 }));
  const point = () => Number(/#(\d+)/.exec(text("place"))[1]);

  expect(text("name") === NAME && !document.querySelector("img"), "a name is shown as text");
  expect(/spills/.test(text("advice")), "the spills are explained");
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  expect(pixels.filter((value, index) => index % 4 === 3 && value === 255).length > pixels.length / 100, "the chart is drawn");

  const seen = [0.2, 0.4, 0.6, 0.8].map((share) => {
    send("pointermove", share);
    for (const table of document.querySelectorAll("#live table")) {
      const [total, ...groups] = [...table.rows].map((row) => Number(row.cells[0].textContent));
      expect(groups.reduce((a, b) => a + b, 0) === total, `what is live at #${point()} adds up to the pressure`);
    }
    return point();
  });
  expect(seen.every((at, index) => index === 0 || at > seen[index - 1]), "pointing moves along the program");

  send("pointerdown", 0.4);
  send("pointerup", 0.4);
  send("pointermove", 0.8);
  expect(point() === seen[1], "a click holds the place");
  document.getElementById("charts").dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
  expect(point() === seen[1] + 1, "an arrow key steps");
  document.getElementById("charts").dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));

  send("pointerdown", 0.4);
  send("pointerup", 0.6);
  send("pointermove", 0.99);
  expect(point() === seen[2], "dragging zooms in");
  send("dblclick", 0.5);
  send("pointermove", 0.8);
  expect(point() === seen[3], "a double click zooms out");
  return `passed ${checks} checks`;
}

const verdict = document.body.appendChild(document.createElement("output"));
try {
  verdict.textContent = use();
} catch (error) {
  verdict.textContent = `failed: ${error.message}`;
}
