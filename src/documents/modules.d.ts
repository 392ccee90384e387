declare module "html-encoding-sniffer" {
  export default function sniff(
    bytes: Uint8Array,
    options: { transportLayerEncodingLabel?: string; defaultEncoding?: string },
  ): string;
}

declare module "@e965/xlsx/dist/cpexcel.full.mjs";

declare module "pdfjs-dist/legacy/build/pdf.worker.mjs";
