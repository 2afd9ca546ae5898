# From the repository's root: docker build -f deploy/Dockerfile -t pushpace .

# The benchmarks ran on Node 24. It has its own SQLite, so nothing is compiled.
FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts && npm rebuild esbuild
COPY tsconfig.json ./
COPY scripts scripts
COPY dashboard dashboard
COPY src src
RUN node scripts/build.js && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/pushpace
USER node
WORKDIR /home/node
EXPOSE 8080
ENTRYPOINT ["pushpace"]
CMD ["worker"]
