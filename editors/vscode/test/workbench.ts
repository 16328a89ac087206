// Real VS Code with the packaged extension: code-server on a loopback port, driven through Chromium.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { on } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { type Browser, chromium, type FrameLocator, type Locator, type Page } from "playwright-core";

/** Only a test that would otherwise hang waits this many milliseconds. */
const patience = 90_000;
/** How long a pop-up may take before it is asked for again. */
const attempt = 15_000;

const quietSettings = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "editor.cursorBlinking": "solid",
  "editor.occurrencesHighlight": "off",
  "files.autoSave": "off",
  "security.workspace.trust.startupPrompt": "never",
};

const noSuggestions = { "editor.quickSuggestions": { other: "off" } };

export interface Setup {
  /** Whether suggestions come up while typing, as they do by default. */
  suggests?: boolean;
  settings?: Record<string, unknown>;
  trusted?: boolean;
  /** Packages to install beside ours. */
  others?: string[];
  /** A folder whose files join the examples. */
  project?: string;
}

export class Workbench {
  private constructor(
    readonly page: Page,
    /** A copy of `examples`. */
    readonly folder: string,
    private readonly browser: Browser,
    private readonly server: ChildProcess,
  ) {}

  /** Starts with one of the examples open. */
  static async start(example: string, setup: Setup = {}): Promise<Workbench> {
    const { suggests = false, trusted = true, others = [], project } = setup;
    const settings = { ...(suggests ? {} : noSuggestions), ...setup.settings };
    const home = mkdtempSync(path.join(tmpdir(), "futhark-lens-vscode-"));
    const folder = path.join(home, "examples");
    cpSync("../../examples", folder, { recursive: true });
    if (project) cpSync(project, folder, { recursive: true });
    mkdirSync(path.join(folder, ".vscode"));
    mkdirSync(path.join(home, "data/User"), { recursive: true });
    writeFileSync(path.join(home, "data/User/settings.json"), JSON.stringify({ ...quietSettings, ...settings }));
    // A setting that names a program is read only from here.
    mkdirSync(path.join(home, "data/Machine"));
    writeFileSync(path.join(home, "data/Machine/settings.json"), JSON.stringify(settings));
    writeFileSync(path.join(home, "config.yaml"), "{}");

    const env = { ...process.env, EXTENSIONS_GALLERY: "{}", XDG_DATA_HOME: home };
    const places = [`--config=${home}/config.yaml`, `--user-data-dir=${home}/data`, `--extensions-dir=${home}/ext`];
    const packages = ["futhark-lens.vsix", ...others].map((vsix) => `--install-extension=${vsix}`);
    execFileSync("code-server", [...places, ...packages], { env });
    const offline = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    const options = [
      "--bind-addr=127.0.0.1:0",
      "--auth=none",
      ...offline,
      ...(trusted ? ["--disable-workspace-trust"] : []),
    ];
    const browser = await launchChromium();
    const server = spawn("code-server", [...places, ...options], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });

    const workbench = new Workbench(
      await browser.newPage({ viewport: { width: 1360, height: 720 } }),
      folder,
      browser,
      server,
    );
    try {
      workbench.page.setDefaultTimeout(patience);
      await workbench.page.goto(`${await address(server)}?${new URLSearchParams({ folder }).toString()}`);
      await workbench.page.getByRole("treeitem", { name: example }).dblclick();
      await workbench.lens("Run on").waitFor();
      await workbench.page.keyboard.press("Control+B");
    } catch (error) {
      await workbench.stop();
      throw error;
    }
    return workbench;
  }

  async stop(): Promise<void> {
    await this.screenshot("last");
    await this.browser.close();
    if (this.server.pid !== undefined) process.kill(-this.server.pid, "SIGKILL");
    rmSync(path.dirname(this.folder), { recursive: true, force: true, maxRetries: 5 });
  }

  /** The folder that our package was unpacked into. */
  installation(): string {
    const extensions = path.join(this.folder, "../ext");
    return path.join(extensions, readdirSync(extensions).find((name) => name.startsWith("futhark-lens.")) ?? "");
  }

  /** Replaces the workspace's settings. */
  configure(settings: Record<string, unknown>): void {
    writeFileSync(path.join(this.folder, ".vscode/settings.json"), JSON.stringify(settings));
  }

  lens(title: string | RegExp): Locator {
    return this.page.locator(".codelens-decoration a", { hasText: title }).first();
  }

  explorer(): FrameLocator {
    return this.page.frameLocator("iframe.webview").frameLocator("#active-frame");
  }

  /** A line of the editor, with its hints. */
  line(text: string | RegExp): Locator {
    return this.page.locator(".view-line", { hasText: text }).first();
  }

  /** Puts the cursor at a line and column, counted from 1. */
  async goTo(line: number, column: number): Promise<void> {
    await this.page.keyboard.press("Control+1");
    await this.quickInput("Control+G", `:${line}:${column}`);
    // VS Code notes in a timer that the prompt has lost the focus, and until then takes Enter to be meant for it.
    await this.page.evaluate(() => new Promise((resolve) => setTimeout(resolve)));
  }

  /** Replaces some characters, starting at a line and column. */
  async replace(line: number, column: number, length: number, text: string): Promise<void> {
    await this.goTo(line, column);
    for (let selected = 0; selected < length; selected++) await this.page.keyboard.press("Shift+ArrowRight");
    await this.page.keyboard.insertText(text);
  }

  /** The hover at a line and column, once it holds the text. */
  async hover(line: number, column: number, text: string | RegExp): Promise<Locator> {
    const hover = this.page.locator(".monaco-hover:visible", { hasText: text });
    await this.popUp(line, column, ["Control+K", "Control+I"], () => hover.waitFor({ timeout: attempt }));
    return hover;
  }

  /** Takes a code action at a line and column, perhaps after a screenshot of the menu. */
  async act(line: number, column: number, title: RegExp, screenshot?: string): Promise<void> {
    const action = this.page.locator(".action-widget .monaco-list-row", { hasText: title });
    await this.popUp(line, column, ["Control+."], async () => {
      await action.waitFor({ timeout: attempt });
      if (screenshot) await this.screenshot(screenshot);
      // The menu ignores the pointer until it has moved.
      await action.hover({ force: true, timeout: attempt });
      await action.click({ timeout: attempt });
    });
  }

  /** Opens a pop-up until it can be used: VS Code closes one when lenses or diagnostics change under it. */
  private async popUp(line: number, column: number, keys: string[], use: () => Promise<void>): Promise<void> {
    for (let waited = attempt; ; waited += attempt) {
      await this.page.keyboard.press("Escape");
      await this.goTo(line, column);
      for (const key of keys) await this.page.keyboard.press(key);
      try {
        await use();
        return;
      } catch (error) {
        if (waited >= patience) throw error;
      }
    }
  }

  async command(title: string): Promise<void> {
    await this.quickInput("F1", `>${title}`, title);
  }

  async open(file: string): Promise<void> {
    await this.quickInput("Control+P", file, file);
    await this.page.locator(".tab.active", { hasText: new RegExp(`^${file}`) }).waitFor();
  }

  /** As a person does, so that the window saves its state first. */
  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.command("Developer: Reload Window")]);
  }

  /** Left in `screenshots` for a person to look at. */
  async screenshot(name: string): Promise<void> {
    await this.page.screenshot({ path: `screenshots/${name}.png` });
  }

  private async quickInput(key: string, text: string, offer = ""): Promise<void> {
    await this.page.keyboard.press(key);
    const widget = this.page.locator(".quick-input-widget");
    await widget.locator("input[type=text]").fill(text);
    await widget.locator(".monaco-list-row.focused", { hasText: offer }).waitFor();
    await this.page.keyboard.press("Enter");
    await widget.waitFor({ state: "hidden" });
  }
}

export function launchChromium(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "").split(path.delimiter).map((folder) => path.join(folder, "chromium"));
  const offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const args = ["--disable-gpu", ...offline, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath: onPath.find((candidate) => existsSync(candidate)), args });
}

async function address(server: ChildProcess): Promise<string> {
  if (server.stdout) {
    const lines = on(createInterface(server.stdout), "line", {
      signal: AbortSignal.timeout(patience),
      close: ["close"],
    });
    for await (const [line] of lines as AsyncIterable<[string]>) {
      const url = /listening on (http\S+)/.exec(line)?.[1];
      if (url) return url;
    }
  }
  throw new Error("code-server ended before it listened");
}
