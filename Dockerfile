FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
COPY tools/package/build.mjs tools/package/
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node /srv/talaria /srv/talaria/data
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY migrations migrations
COPY prompts prompts
COPY assets assets
RUN chmod +x dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/talaria

ENV NODE_ENV=production
USER node
WORKDIR /srv/talaria
EXPOSE 8080
HEALTHCHECK --interval=10s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8080/ready').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["talaria"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8080"]
