// The explorer as the page that `explore` writes, in Chromium. Most steps look at the program in `plate`, of three files.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import type { Locator } from "playwright-core";

import { launchChromium } from "./workbench";

const wide = { width: 1360, height: 800 };
const views = ["Overview", "Code", "Stages", "Memory", "Layout", "Timeline", "Flame graph"];

test("the page", async (t) => {
  const folder = mkdtempSync(path.join(tmpdir(), "futhark-lens-explorer-"));
  const browser = await launchChromium();
  t.after(async () => {
    await browser.close();
    rmSync(folder, { recursive: true });
  });
  const page = await browser.newPage({ viewport: wide, colorScheme: "dark" });
  const complaints: string[] = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("request", (request) => !request.url().startsWith("file:") && complaints.push(request.url()));
  const explore = (program: string, ...options: string[]) => {
    const output = path.join(folder, `${path.basename(program)}.html`);
    const env = { ...process.env, PATH: folder };
    execFileSync(path.resolve("bin/futhark-lens"), ["explore", program, "-o", output, ...options], { env });
    return pathToFileURL(output).href;
  };
  const write = (name: string, text: string) => {
    writeFileSync(path.join(folder, name), text, { mode: 0o755 });
    return path.join(folder, name);
  };
  const plate = explore("test/plate/plate.fut", "--run", "--device", "vulkan");
  /** A step that starts on a freshly opened page. */
  const step = (name: string, body: () => Promise<void>, address = () => plate) =>
    t.test(name, async () => {
      await page.setViewportSize(wide);
      await page.goto(address());
      await body();
    });

  const [source, ir] = [page.getByRole("listbox", { name: "Source" }), page.getByRole("listbox", { name: "IR" })];
  const [view, inspector] = [page.getByRole("tabpanel"), page.getByLabel("Selection", { exact: true })];
  const tab = (name: string) => page.getByRole("tab", { name, exact: true }).click();
  const file = (name: string) => page.getByLabel("File", { exact: true }).selectOption({ label: name });
  const card = (text: string | RegExp) => view.locator(".card", { hasText: text });
  const blend = view.locator(".card.kernel", { hasText: "blended" }).locator(".top > .name");
  const texts = async (all: Locator) => (await all.allInnerTexts()).join("\n");
  const scrolled = (pane: Locator) => pane.evaluate(({ scrollTop, scrollLeft }) => ({ scrollTop, scrollLeft }));
  const screenshot = (name: string) => page.screenshot({ path: `screenshots/explorer-${name}.png` });
  /** A word in a listing, which may have no element of its own. */
  const clickWord = async (row: Locator, word: string) => {
    const position = await row.locator(".text").evaluate((text, word) => {
      const character = text.getBoundingClientRect().width / text.textContent.length;
      return { x: (text.textContent.indexOf(word) + 0.5) * character, y: 7 };
    }, word);
    await row.locator(".text").click({ position });
  };

  await step("it opens on the findings and the graph, with the source at the first finding", async () => {
    assert.match(
      await texts(view.locator(".finding")),
      /history is \d+× the input[^]*\d MiB[^]*history\.fut:4[^]*Try:/,
    );
    assert.match(await source.locator(".cursor").innerText(), /loop history/);
    assert.match(await texts(view.locator(".frame.loop > .card").first()), /steps = 6 trips/);
    assert.match(await texts(view.locator(".frame.loop .frame.versions")), /3 versions[^]*taken by the run/);
    assert.equal(await view.locator(".card.kernel").count(), 3);
    await screenshot("overview");
    await view.locator(".finding", { hasText: "the input" }).click();
    assert.equal(await source.locator("mark").innerText(), "replicate length cell");
    assert.match(await texts(view.locator(".card.selected")), /peak 4500/);
  });

  await step("a kernel is as large as its time, and a ribbon leads from it to each reader", async () => {
    const kernels = await view.locator(".card.kernel").evaluateAll((cards) =>
      cards.map((it) => ({
        share: Number(it.style.getPropertyValue("--share")),
        text: it.querySelector(".share")?.textContent,
        height: it.clientHeight,
      })),
    );
    const [slowest, , fastest] = kernels.sort((a, b) => b.share - a.share);
    assert.equal(slowest?.text, `${Math.round(100 * (slowest?.share ?? 0))}%`);
    assert.ok(slowest.height > (fastest?.height ?? Infinity));
    const ribbon = view.locator(".ribbon", { hasText: "blended" });
    assert.ok(await ribbon.locator(".back").getAttribute("d"), "the next trip reads it");
    assert.ok(await ribbon.locator(".onward").getAttribute("d"), "the kernel after the loop reads it");
  });

  await step("versions and loops fold, and a hidden kernel is unfolded when it is selected", async () => {
    await view.getByRole("button", { name: "flat", exact: true }).click();
    assert.match(await texts(view.locator(".frame.versions")), /not taken[^]*weights, total/);
    await view.getByLabel("Fold loop").click();
    assert.equal(await view.locator(".card.kernel").count(), 1);
    assert.match(await card("6 trips").innerText(), /blended/);
    await tab("Timeline");
    await view.getByRole("row", { name: /grid\.fut:13/ }).click();
    await tab("Overview");
    assert.match(await texts(view.locator(".card.kernel.selected")), /blended/);
  });

  await step("a kernel is selected everywhere, and each stage opens on its own first line", async () => {
    const name = await blend.innerText();
    await blend.click();
    assert.match(await texts(source.locator("mark")), /^tabulate n/);
    assert.match(
      await inspector.innerText(),
      new RegExp(`main.${name}[^]*6 launches[^]*Reads[^]*plate[^]*Writes[^]*blended`),
    );
    await tab("Code");
    const starts = {
      flatten: /blended: .* threads map/,
      expand: /blended: .* threads map/,
      kernels: `kernel main.${name} `,
      spirv: `; kernel main.${name}`,
      soacs: /: \[n\]f32 = map/,
    };
    for (const [stage, start] of Object.entries(starts)) {
      await tab(stage);
      assert.match(await ir.locator(".cursor.marked").innerText(), new RegExp(start), stage);
    }
    await tab("Memory");
    assert.match(await texts(view.locator(".selected")), /blended/);
    for (const other of ["Timeline", "Flame graph"]) {
      await tab(other);
      assert.match(await texts(view.locator(".selected")), new RegExp(`main.${name}`), other);
    }
  });

  await step("source and IR select each other, across files and through calls", async () => {
    await tab("Code");
    await file("parts/grid.fut");
    await clickWord(source.locator(".row", { hasText: "f32.exp" }), "map");
    assert.match(await texts(ir.locator(".marked")), /= exp\(/);
    assert.match(
      await ir.locator(".cursor").innerText(),
      /lanes reduce/,
      "it has fused into the sum, in the version that runs",
    );
    await tab("Overview");
    await view.getByRole("button", { name: "flat", exact: true }).click();
    assert.match(await texts(view.locator(".card.selected")), /weights, total/);
    await tab("Code");
    await file("plate.fut");
    await clickWord(source.locator(".row", { hasText: "blend (" }), "balance");
    assert.match(await texts(ir.locator(".marked")), /= exp\(/);
    await ir.press("End");
    await ir.locator(".row", { hasText: "= sin(" }).locator(".line-number").click();
    assert.equal(await source.locator("mark").innerText(), "f32.sin history[i]");
  });

  await step("the largest block leads to its own layout, under the same name and place", async () => {
    await tab("Memory");
    assert.match(await view.innerText(), /Peak \d+\.\d MiB/);
    const block = view.locator("tbody tr:not(.total)").first();
    await block.click();
    const [name, place] = [await block.locator(".name").innerText(), await block.locator(".place").innerText()];
    assert.deepEqual([name, place], ["history", "history.fut:4"]);
    await screenshot("memory");
    await tab("Layout");
    assert.match(await view.locator(".picture .heading").innerText(), /^history : \[4500\]f32\s+history\.fut:4/);
    assert.match(await view.locator("tr.selected").innerText(), /^history\s+history\.fut:4/);
    await tab("Code");
    assert.match(await ir.locator(".cursor").innerText(), /history: \[4500\]f32 @ .* thread \+/);
  });

  await step(
    "an expanded block is drawn by thread, for the sizes typed",
    async () => {
      await tab("Layout");
      await page.getByLabel("T", { exact: true }).fill("3");
      await page.getByLabel("m", { exact: true }).fill("1");
      const titles = await page
        .locator(".cell")
        .evaluateAll((cells) => cells.map((cell) => cell.getAttribute("title")));
      assert.deepEqual(
        titles,
        [0, 1, 2, 3, 4, 5].map((address) => `address ${address}, thread ${address % 3}`),
      );
    },
    () => explore("../../examples/edit_distance.fut"),
  );

  await step("an expression is followed through every stage, with what each pass did", async () => {
    await file("plate.fut");
    await clickWord(source.locator(".row", { hasText: "let scaled" }), "scaled");
    await inspector.getByText("Follow through the stages").click();
    const station = (name: string) =>
      view.locator(".station", { has: page.getByRole("button", { name, exact: true }) });
    assert.match(await station("soacs").innerText(), /scaled: .* = map/);
    assert.match(await station("fuse").innerText(), /Fuses into map \(peak 4500\) scaled[^]*\* 3\.0f32/);
    assert.match(await station("flatten").locator(".added").first().innerText(), /threads map/);
    assert.match(await station("simplify").innerText(), /unchanged/);
    assert.match(await station("spirv").innerText(), /kernel main\.map/);
    await screenshot("stages");
    const followed = await view.locator(".station .name").allInnerTexts();
    await station("fuse")
      .getByText(/^Diff from/)
      .click();
    assert.deepEqual(await page.getByRole("tablist", { name: "Stage" }).getByRole("tab").allInnerTexts(), followed);
    assert.match(await texts(ir.locator(".removed")), /scaled: .* = map/);
  });

  await step("a diff counts its changes, folds what is equal, and says when there is none", async () => {
    await tab("Code");
    await page.getByLabel("Diff").selectOption("simplify");
    assert.match(await view.getByRole("status").innerText(), /^\d+ lines added and \d+ removed\.$/);
    assert.match(await texts(ir.locator(".folded")), /\d+ equal lines/);
    await page.getByLabel("Diff").selectOption("expand");
    assert.match(await view.getByRole("status").innerText(), /^No differences/);
  });

  await step("bookkeeping and versions that do not run start folded, and any block folds", async () => {
    await tab("Code");
    assert.match(await ir.locator(".row", { hasText: "version outer" }).locator(".folded").innerText(), /\d+ lines/);
    assert.equal(await ir.getByText("shared_bytes:").count(), 0);
    await page.getByLabel("Fold scalars").uncheck();
    assert.equal(await ir.getByText("shared_bytes:").count(), 1);
    await ir.locator(".row", { hasText: "settled:" }).locator(".line-number").click();
    await page.keyboard.press("Space");
    assert.equal(await ir.locator(".row", { hasText: "version" }).count(), 0);
  });

  await step("a name leads to its binding and its uses", async () => {
    await tab("Code");
    await tab("soacs");
    await clickWord(ir.locator(".row", { hasText: "/ total" }), "total");
    assert.match(await view.locator(".names").innerText(), /^total\s+is bound on line\s+\d+\s+and used on 1 line/);
    await page.keyboard.press("d");
    assert.match(await ir.locator(".cursor").innerText(), /total: f32 = .*reduce/);
    await page.keyboard.press("u");
    assert.match(await ir.locator(".cursor").innerText(), /\/ total/);
    assert.deepEqual(await ir.locator(".mention").allInnerTexts(), ["total", "total"]);
  });

  await step("find ignores case, counts, scrolls sideways, and goes on into the source", async () => {
    const [find, tally] = [page.getByLabel("Find"), page.locator(".tally")];
    await page.keyboard.press("/");
    await page.keyboard.type("< STEPS");
    assert.equal(await tally.innerText(), "2 matches");
    await find.press("Enter");
    assert.equal(await tally.innerText(), "1 of 2, in expand");
    const [match, frame] = [await ir.locator(".found.current").boundingBox(), await ir.boundingBox()];
    assert.ok((await scrolled(ir)).scrollLeft > 0 && match && frame && match.x + match.width <= frame.x + frame.width);
    await find.press("Enter");
    assert.equal(await tally.innerText(), "2 of 2, in plate.fut");
    assert.equal(await source.locator(".found.current").innerText(), "< steps");
    await find.fill("(nowhere");
    assert.equal(await tally.innerText(), "0 matches");
  });

  await step("the flame graph selects a line, and widens its box", async () => {
    await tab("Flame graph");
    const box = view.getByRole("button", { name: /main:11 / });
    const whole = (await view.locator(".flame").boundingBox())?.width ?? 0;
    assert.ok(((await box.boundingBox())?.width ?? whole) < whole - 1);
    await box.press("Enter");
    assert.equal((await box.boundingBox())?.width, whole);
    assert.equal(await source.locator("mark").innerText(), "blend (balance plate)");
    await view.getByRole("button", { name: /balance:3 / }).click();
    assert.equal(await page.getByLabel("File", { exact: true }).locator(":checked").innerText(), "parts/grid.fut");
    await view.getByText("Show the whole run").click();
    await view.getByRole("button", { name: /main:13 / }).waitFor();
    await screenshot("flame");
  });

  await step("the keyboard keeps its focus, and each view and stage its place", async () => {
    const focused = page.locator(":focus");
    await page.setViewportSize({ ...wide, height: 420 });
    await blend.press("Enter");
    await page.keyboard.press("ArrowDown");
    assert.match(await view.locator(".card.selected", { has: focused }).innerText(), /peak 4500/);
    const overview = await scrolled(view);
    await page.keyboard.press("2");
    await ir.evaluate((listing) => {
      listing.scrollTo(40, 57);
    });
    await page.keyboard.press("]");
    await page.getByRole("tab", { name: "kernels", selected: true }).waitFor();
    await page.keyboard.press("[");
    assert.equal(await focused.getAttribute("aria-label"), "IR");
    await page.keyboard.press("1");
    assert.ok(overview.scrollTop > 0);
    assert.deepEqual(await scrolled(view), overview);
    await page.getByRole("tab", { name: "Code" }).press("Enter");
    assert.equal(await focused.innerText(), "Code");
    assert.deepEqual(await scrolled(ir), { scrollLeft: 40, scrollTop: 57 });
  });

  await step("panes resize, by the pointer and by the keyboard", async () => {
    const handle = page.getByRole("separator", { name: "Source's size" });
    await handle.hover();
    await page.mouse.down();
    await page.mouse.move(300, 400);
    await page.mouse.up();
    assert.equal(Math.round((await source.boundingBox())?.width ?? 0), 300);
    const height = (await inspector.boundingBox())?.height ?? Infinity;
    await page.getByRole("separator", { name: "Selection's height" }).press("ArrowUp");
    assert.ok(((await inspector.boundingBox())?.height ?? 0) > height);
  });

  await step(
    "at 800 pixels nothing sticks out, times are in the gutter, and charts have headings and axes",
    async () => {
      await page.setViewportSize({ width: 800, height: 900 });
      await page.emulateMedia({ colorScheme: "light" });
      assert.match(await texts(source.locator(".gutter .figure")), /\d+%/);
      await blend.click();
      for (const name of views) {
        await tab(name);
        const overflowing = await page
          .locator("body, header, .bar, .scroller, .inspector")
          .evaluateAll((panes) =>
            panes.filter((pane) => pane.scrollWidth > pane.clientWidth).map((pane) => pane.outerHTML.slice(0, 40)),
          );
        assert.deepEqual(overflowing, [], name);
      }
      await tab("Timeline");
      assert.match(await texts(view.getByRole("columnheader")), /^Kernel\nTime\nLaunches\n[^]*\b0\n\d+ .?s/);
      await tab("Memory");
      assert.match(await texts(view.getByRole("columnheader")), /^Array\nSize\nBlocks\nLifetime\n0\n\d+ .?s/);
      await screenshot("narrow");
    },
  );

  const many = Array.from({ length: 130 }, (_, position) => `opaque (replicate n ${position}i32)`);
  await step(
    "a long list counts what it holds back, and shows it when asked",
    async () => {
      await tab("Memory");
      await view.getByText("Show 30 more").click();
      assert.equal(await view.locator("tbody tr").count(), 130);
    },
    () => explore(write("many.fut", `entry main (n: i64) = (${many.join(", ")})\n`)),
  );

  const long = "entry main (x: i32) = #[unroll] loop x for i < 10500 do x * x + i\n";
  await step(
    "only the rows in view of a long listing exist",
    async () => {
      await tab("Code");
      await ir.press("End");
      assert.ok(Number(await ir.locator(".cursor .line-number").innerText()) > 20_000);
      assert.ok((await ir.locator(".row").count()) < 100);
    },
    () => explore(write("long.fut", long)),
  );

  write("futhark", `#!/bin/sh\necho '  "<b>.fut:2:23-28"'; echo '  let {y_1 : i32} ='; echo '    theirs(x_2, 3i32)'\n`);
  const markup = '-- </script><img src=x onerror="throw 1">\nentry main (x: i32) = x * 3\n';
  await step(
    "markup stays text, and the reference compiler's statements link as a whole",
    async () => {
      await source.getByText("</script><img").waitFor();
      await tab("Code");
      await tab("futhark dev");
      await ir.getByText("theirs").click();
      assert.equal(await source.locator("mark").innerText(), "x * 3");
      assert.equal(await ir.locator(".marked").count(), 3);
    },
    () => explore(write("<b>.fut", markup)),
  );

  assert.deepEqual(complaints, []);
});
