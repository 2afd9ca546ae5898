import * as library from 'pushpace';
import * as admin from 'pushpace/admin';
import sends from './sends.cjs';

sends(library, admin).then(() => console.log('sent'));
