require('./sends.cjs')(require('pushpace'), require('pushpace/admin')).then(() => console.log('sent'));
