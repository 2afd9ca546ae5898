// The CommonJS form of tinyglobby. Its ESM form needs `import.meta.url`, which a CommonJS bundle does not have.
module.exports = require('tinyglobby');
